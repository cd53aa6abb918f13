// Forecasts one client's time on more cores than this machine has. Kernels cut their work as if
// IMAGINED_CORES threads were idle. The tiles then run one after another, and each goes in thought
// to the core that is free first. At the end it prints the seconds that those cores would have
// saved, and the seconds of work that was shared at all. Run it with --threads 1.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "base/tiles.h"

namespace {

// About what it takes to post tiles, and to learn that the last has ended.
constexpr double kSecondsToShare = 2e-6;

struct Forecast {
  // Within a tile, this is that tile's share of them. It is zero until a kernel asks.
  int cores = 0;
  double saved = 0, shared = 0;
} forecast;

}  // namespace

// The commands end without running destructors.
[[noreturn]] void RealExit(int status) asm("__real__exit");
[[noreturn]] void ReportAndExit(int status) asm("__wrap__exit");
void ReportAndExit(int status) {
  std::printf("{\"saved\": %f, \"shared\": %f}\n", forecast.saved, forecast.shared);
  std::fflush(stdout);
  RealExit(status);
}

int ImaginedThreads() asm("__wrap__ZN9tributary15ThreadsForTilesEv");
int ImaginedThreads() {
  if (forecast.cores > 0) return forecast.cores;
  const char* const given = std::getenv("IMAGINED_CORES");
  return forecast.cores = given != nullptr ? std::stoi(given) : 1;
}

void ImaginedTiles(int count, absl::FunctionRef<void(int)> run) asm(
    "__wrap__ZN9tributary11ForEachTileEiN4absl12lts_2026052611FunctionRefIFviEEE");
void ImaginedTiles(int count, absl::FunctionRef<void(int)> run) {
  if (std::min(count, ImaginedThreads()) <= 1) {
    for (int tile = 0; tile < count; ++tile) run(tile);
    return;
  }
  const int cores = std::exchange(forecast.cores, std::max(forecast.cores / count, 1));
  const double saved = forecast.saved, shared = forecast.shared;
  std::vector<double> busy(cores);
  double total = 0;
  for (int tile = 0; tile < count; ++tile) {
    const auto start = std::chrono::steady_clock::now();
    forecast.saved = 0;
    run(tile);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    *std::ranges::min_element(busy) += time.count() - forecast.saved;
    total += time.count();
  }
  forecast = {cores, saved + total - std::ranges::max(busy) - kSecondsToShare, shared + total};
}
