#include "cmd/flags/signals.h"

#include <csignal>

namespace tributary {
namespace {

std::atomic<bool> stop = false;
std::atomic<int> first_signal = 0;

extern "C" void OnSignal(int signal) {
  if (int none = 0; first_signal.compare_exchange_strong(none, signal)) {
    stop = true;
    return;
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

const std::atomic<bool>& CatchStopSignals() {
  std::signal(SIGINT, OnSignal);
  std::signal(SIGTERM, OnSignal);
  if (std::signal(SIGHUP, OnSignal) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
  return stop;
}

bool WasCtrlC() { return first_signal == SIGINT; }

}  // namespace tributary
