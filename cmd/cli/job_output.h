#ifndef TRIBUTARY_CMD_CLI_JOB_OUTPUT_H_
#define TRIBUTARY_CMD_CLI_JOB_OUTPUT_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "base/json_object.h"
#include "runtime/job_client.h"

// What the commands show and keep of a server's job.
namespace tributary {

JsonObject JobLine(const v1::JobInfo& job);

// Copies the job's last checkpoint into a folder from ClaimForRun, and adds a report. Another run
// that is there is set aside.
absl::Status FetchInto(const std::filesystem::path& folder, JobClient& client,
                       const std::string& job);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_CLI_JOB_OUTPUT_H_
