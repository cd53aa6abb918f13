#ifndef TRIBUTARY_CMD_CLI_RUN_RUN_RECORD_H_
#define TRIBUTARY_CMD_CLI_RUN_RUN_RECORD_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "base/folders.h"
#include "cmd/cli/run/run_command.h"

// What `trib run` writes into its --out folder, beside the checkpoint.
namespace tributary {

// Refuses a folder that another run is using, or in which a run would replace what no run wrote.
absl::StatusOr<ClaimedFolder> ClaimForRun(const std::filesystem::path& folder);

// settings.json and run.pb: what it takes to repeat the run, or to resume it in a later release.
absl::Status WriteSettings(const std::filesystem::path& folder, const JobSpec& spec,
                           const RunFlags& flags);

// report.html, unless the run has no result yet.
absl::Status WriteReport(const std::filesystem::path& folder);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_CLI_RUN_RUN_RECORD_H_
