#ifndef TRIBUTARY_CMD_FLAGS_COMMAND_LINE_H_
#define TRIBUTARY_CMD_FLAGS_COMMAND_LINE_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace tributary {

// Ends the command's help with an example of its use.
void AddExample(CLI::App& command, const std::string& example);
CLI::App* AddCommand(CLI::App& parent, const char* name, const char* summary, const char* example);

// Parses the command line, runs `command`, and reports its failure on standard error. Returns the
// exit status: 0 done, 1 the run failed, 2 the command, program or input was refused.
// It answers --version itself, and `--complete WORD...` for the scripts in deploy/completion.
int Main(CLI::App& app, int argc, char** argv, const std::function<absl::Status()>& command);

// --data and --partition.
void AddDataFlags(CLI::App& app, std::vector<std::string>& data, std::string& partition);

void AddSecondsFlag(CLI::App& app, const char* name, std::optional<absl::Duration>& value,
                    const char* help);

// FILE and --set.
struct ProgramFlags {
  void AddTo(CLI::App& app);

  std::string file;
  std::vector<std::string> settings;
};

}  // namespace tributary

#endif  // TRIBUTARY_CMD_FLAGS_COMMAND_LINE_H_
