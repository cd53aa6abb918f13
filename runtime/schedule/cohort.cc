#include "runtime/schedule/cohort.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/random.h"

namespace tributary {

std::vector<ClientRange> SliceCohort(int64_t clients, int subrounds) {
  std::vector<ClientRange> slices;
  int64_t begin = 0;
  do {
    const int64_t left = subrounds - std::ssize(slices);
    slices.push_back({begin, begin + (clients - begin + left - 1) / left});
    begin = slices.back().end;
  } while (begin < clients);
  return slices;
}

std::vector<ClientRange> CutAtSites(std::span<const ClientRange> slices,
                                    absl::FunctionRef<int64_t(int64_t client)> site_of) {
  std::vector<ClientRange> cut;
  for (const ClientRange& slice : slices) {
    cut.push_back(slice);
    for (int64_t client = slice.begin + 1; client < slice.end; ++client) {
      if (site_of(client) == site_of(client - 1)) continue;
      cut.back().end = client;
      cut.push_back({client, slice.end});
    }
  }
  return cut;
}

std::vector<int> DivideSlices(int first, std::span<const int64_t> clients,
                              std::span<const int> threads) {
  constexpr double kTolerance = 0.05;
  std::vector<int> counts;
  int64_t clients_left = std::reduce(clients.begin(), clients.end());
  int64_t threads_left = std::reduce(threads.begin(), threads.end(), int64_t{0});
  for (const int own : threads) {
    const double share =
        static_cast<double>(clients_left) * own / static_cast<double>(threads_left);
    int count = 0;
    int64_t taken = 0, sum = 0;
    std::pair<int, double> best(-1, 0);
    for (int i = 1;
         i <= std::ssize(clients) && static_cast<double>(sum) <= share * (1 + kTolerance); ++i) {
      sum += clients[i - 1];
      const double error = std::abs(static_cast<double>(sum) - share);
      const int roundness = std::countr_zero(static_cast<unsigned>(first + i));
      const std::pair<int, double> merit(error <= kTolerance * share ? roundness + 1 : 0, -error);
      if (merit <= best) continue;
      best = merit;
      count = i;
      taken = sum;
    }
    threads_left -= own;
    if (threads_left == 0) count = static_cast<int>(clients.size());
    counts.push_back(count);
    first += count;
    clients = clients.subspan(count);
    clients_left -= taken;
  }
  return counts;
}

// Floyd's algorithm, whose cost follows the cohort and not the population.
std::vector<int64_t> SampleCohort(int64_t population, int64_t size, uint64_t seed, int64_t round) {
  RandomStream stream(FoldKey(FoldKey(seed, "cohort"), round));
  absl::flat_hash_set<int64_t> chosen;
  for (int64_t last = population - size; last < population; ++last) {
    if (!chosen.insert(static_cast<int64_t>(stream.Below(last + 1))).second) chosen.insert(last);
  }
  std::vector<int64_t> cohort(chosen.begin(), chosen.end());
  std::ranges::sort(cohort);
  return cohort;
}

}  // namespace tributary
