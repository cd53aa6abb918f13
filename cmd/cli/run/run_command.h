#ifndef TRIBUTARY_CMD_CLI_RUN_RUN_COMMAND_H_
#define TRIBUTARY_CMD_CLI_RUN_RUN_COMMAND_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cmd/flags/connection_flags.h"
#include "launch/local_run.h"
#include "launch/remote_job.h"
#include "runtime/job/job_spec.h"

namespace tributary {

struct RunFlags {
  ProgramFlags program;
  std::vector<std::string> arguments;
  std::vector<std::string> data;
  std::string partition;
  JobOptions options;
  OutputOptions output;
  std::optional<std::string> init;
  std::optional<std::string> replay;
  LocalOptions local;

  ServerFlags server;
  SubmitOptions submit;
  bool detach = false;
};

// Loads the program, and reads its arguments and its first state.
absl::StatusOr<JobSpec> MakeSpec(const RunFlags& flags, const Catalog& data);
void AddArgumentFlag(CLI::App& command, std::vector<std::string>& arguments);

RunOrigin OriginOf(const RunFlags& flags);

// `trib run`, without and with --server.
absl::Status RunHere(JobSpec spec, const Catalog& catalog, const RunFlags& flags);
absl::Status RunOnServer(JobSpec spec, const Catalog& catalog, const RunFlags& flags);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_CLI_RUN_RUN_COMMAND_H_
