#ifndef TRIBUTARY_CMD_RUN_COMMAND_H_
#define TRIBUTARY_CMD_RUN_COMMAND_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "runtime/job_spec.h"

namespace tributary {

struct RunFlags {
  std::vector<std::string> arguments;
  std::vector<std::string> data;
  std::string partition;
  JobOptions options;
  std::optional<int> threads;
  std::optional<int> workers;
  std::optional<std::string> server;
  bool insecure = false;
  std::optional<std::string> out;
};

// `trib run`
absl::Status RunCommand(const std::string& file, const std::vector<std::string>& set_flags,
                        const RunFlags& flags);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_RUN_COMMAND_H_
