#ifndef TRIBUTARY_CMD_CLI_CONSOLE_H_
#define TRIBUTARY_CMD_CLI_CONSOLE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "base/json_object.h"
#include "runtime/job/job_spec.h"

namespace tributary {

// Writes to standard output, and fails if that cannot be done.
absl::Status WriteOutput(const std::string& text);
inline absl::Status WriteOutput(const JsonObject& line) {
  return WriteOutput(line.ToString() + "\n");
}

// Writes a line from `trib` itself to standard error.
void WriteNotice(const std::string& text);

// What a run shows: results on standard output, all else on standard error, and below them a
// progress bar if that is a terminal. Thread-safe.
class Console {
 public:
  // No bar if there are no `rounds`.
  explicit Console(int64_t rounds, int64_t done = 0);
  ~Console();

  // They must not outlive it.
  JobEvents Events();
  bool has_result() const;

  void Message(const std::string& line);

 private:
  struct State;

  // Counts a round.
  absl::Status Result(const std::string& line);

  std::unique_ptr<State> state_;
};

}  // namespace tributary

#endif  // TRIBUTARY_CMD_CLI_CONSOLE_H_
