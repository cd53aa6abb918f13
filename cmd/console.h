#ifndef TRIBUTARY_CMD_CONSOLE_H_
#define TRIBUTARY_CMD_CONSOLE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"

namespace tributary {

// Writes to standard output, and fails if that cannot be done.
absl::Status WriteOutput(const std::string& text);

// What a run shows: results on standard output, all else on standard error, and below them a
// progress bar if that is a terminal. Thread-safe.
class Console {
 public:
  // No bar if there are no `rounds`.
  explicit Console(int64_t rounds);
  ~Console();

  // Counts a round.
  absl::Status Result(const std::string& line);
  void Message(const std::string& line);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace tributary

#endif  // TRIBUTARY_CMD_CONSOLE_H_
