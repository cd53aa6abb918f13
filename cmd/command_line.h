#ifndef TRIBUTARY_CMD_COMMAND_LINE_H_
#define TRIBUTARY_CMD_COMMAND_LINE_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace tributary {

inline constexpr int kMaxThreads = 1024;

// Parses the command line, runs `command`, and reports its failure on standard error. Returns the
// exit status: 0 done, 1 the run failed, 2 the command, program or input was refused.
int Main(CLI::App& app, int argc, char** argv, const std::function<absl::Status()>& command);

// --data and --partition.
void AddDataFlags(CLI::App& app, std::vector<std::string>& data, std::string& partition);

// Connections are not encrypted, so each side must have said --insecure.
void AddInsecureFlag(CLI::App& app, bool& insecure);
absl::Status RequireInsecure(bool insecure);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_COMMAND_LINE_H_
