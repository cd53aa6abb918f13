#include "cmd/flags/signals.h"

#include <semaphore.h>

#include <csignal>
#include <thread>

namespace tributary {
namespace {

std::atomic<bool> stop = false;
std::atomic<int> first_signal = 0;
// Posting to this is the one way to wake a thread that a signal's handler may use.
sem_t signalled;

extern "C" void OnSignal(int signal) {
  if (int none = 0; first_signal.compare_exchange_strong(none, signal)) {
    stop = true;
    sem_post(&signalled);
    return;
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

const std::atomic<bool>& CatchStopSignals() {
  sem_init(&signalled, 0, 0);
  std::signal(SIGINT, OnSignal);
  std::signal(SIGTERM, OnSignal);
  if (std::signal(SIGHUP, OnSignal) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
  return stop;
}

std::stop_token StopOnSignals() {
  CatchStopSignals();
  const std::stop_source source;
  std::thread([source] {
    while (!stop) sem_wait(&signalled);
    source.request_stop();
  }).detach();
  return source.get_token();
}

bool WasCtrlC() { return first_signal == SIGINT; }

}  // namespace tributary
