#ifndef TRIBUTARY_CMD_CLI_RUN_RUN_START_H_
#define TRIBUTARY_CMD_CLI_RUN_RUN_START_H_

#include <filesystem>

#include "absl/status/status.h"
#include "runtime/job/job_spec.h"

namespace tributary {

// Gives `spec` the states of the run's folder or the file that --init names. It changes nothing
// there. It refuses where the clients' state would be lost without the user having asked for that.
absl::Status ReadInitialState(const std::filesystem::path& path, JobSpec& spec);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_CLI_RUN_RUN_START_H_
