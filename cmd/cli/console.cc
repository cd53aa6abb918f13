#include "cmd/cli/console.h"

#include <unistd.h>

#include <cerrno>
#include <iostream>
#include <optional>
#include <system_error>

#include "absl/synchronization/mutex.h"
#include "base/error.h"
#include "base/escaping.h"
#include "indicators/progress_bar.hpp"

namespace tributary {

absl::Status WriteOutput(const std::string& text) {
  if (std::cout << text << std::flush) return absl::OkStatus();
  return Failed("cannot write to standard output: ", std::generic_category().message(errno));
}

void WriteNotice(const std::string& text) { std::cerr << "trib: " + WithoutControls(text) + "\n"; }

struct Console::State {
  void EraseBar() const {
    if (bar) std::cerr << "\r\033[K" << std::flush;
  }

  void DrawBar() {
    if (!bar || done >= rounds) return;
    bar->set_option(
        indicators::option::PrefixText(absl::StrCat("round ", done + 1, "/", rounds, " ")));
    bar->set_progress(done);
  }

  absl::Mutex mutex;
  int64_t rounds = 0;
  int64_t done = 0;
  std::atomic<bool> has_result = false;
  std::optional<indicators::ProgressBar> bar;
};

Console::Console(int64_t rounds, int64_t done) : state_(std::make_unique<State>()) {
  if (rounds <= 0 || !isatty(STDERR_FILENO)) return;
  namespace option = indicators::option;
  state_->rounds = rounds;
  state_->done = done;
  state_->bar.emplace(option::Stream(std::cerr), option::BarWidth(30), option::MaxProgress(rounds),
                      option::ShowElapsedTime(true), option::ShowRemainingTime(true));
  state_->DrawBar();
}

Console::~Console() { state_->EraseBar(); }

JobEvents Console::Events() {
  return {.result = [this](const std::string& line) { return Result(line); },
          .print = [this](const std::string& line) { Message(line); },
          .notice = [this](const std::string& line) { Message("trib: " + line); }};
}

bool Console::has_result() const { return state_->has_result; }

absl::Status Console::Result(const std::string& line) {
  const absl::MutexLock lock(state_->mutex);
  state_->EraseBar();
  absl::Status status = WriteOutput(line + "\n");
  ++state_->done;
  state_->has_result = true;
  state_->DrawBar();
  return status;
}

void Console::Message(const std::string& line) {
  const absl::MutexLock lock(state_->mutex);
  state_->EraseBar();
  std::cerr << WithoutControls(line) + "\n";
  state_->DrawBar();
}

}  // namespace tributary
