#ifndef TRIBUTARY_CMD_CLI_JOB_OUTPUT_H_
#define TRIBUTARY_CMD_CLI_JOB_OUTPUT_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/job_client.h"

// What the commands show and keep of a server's job.
namespace tributary {

// One line of JSON, with its newline.
std::string JobLine(const v1::JobInfo& job);

// Makes `folder` that of `job`. Another run that is there is set aside. It is from ClaimForRun.
absl::Status Dedicate(const std::filesystem::path& folder, const std::string& job);

// Dedicates `folder`, and copies the job's last checkpoint there, with a report.
absl::Status FetchInto(const std::filesystem::path& folder, JobClient& client,
                       const std::string& job);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_CLI_JOB_OUTPUT_H_
