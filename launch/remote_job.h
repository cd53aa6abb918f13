#ifndef TRIBUTARY_LAUNCH_REMOTE_JOB_H_
#define TRIBUTARY_LAUNCH_REMOTE_JOB_H_

#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/json_object.h"
#include "launch/run_output.h"
#include "runtime/job_client.h"

// Submits a job to a server, and shows and keeps what the server has of it.
namespace tributary {

// docs/commands.md describes these, under the flags of `trib run` with the same names.
struct SubmitOptions {
  std::optional<std::string> request_id;
  std::string job;
};

struct SubmittedJob {
  v1::SubmitResponse response;
  // The job's folder on this machine, if it has one.
  std::optional<ClaimedFolder> folder;
};

// The datasets of `uploads` that the job takes go with it. The folder gets the job's settings.
absl::StatusOr<SubmittedJob> SubmitJob(JobClient& client, JobSpec spec, const Catalog& uploads,
                                       const SubmitOptions& options, const OutputOptions& output,
                                       const RunOrigin& origin);

// Copies the job's last checkpoint into a folder from ClaimForRun, and adds a report. Another run
// that is there is set aside.
absl::Status FetchInto(const std::filesystem::path& folder, JobClient& client,
                       const std::string& job);

// Returns observers that keep the folder's events for TensorBoard current if it has any, and then
// do as `events` do.
JobEvents WithTensorBoard(const std::filesystem::path& folder, JobEvents events);

JsonObject JobLine(const v1::JobInfo& job);
JsonObject WorkerLine(const v1::WorkerInfo& worker);

// As in 2026-01-31T09:30:00Z.
std::string FormatInstant(absl::Time time);

}  // namespace tributary

#endif  // TRIBUTARY_LAUNCH_REMOTE_JOB_H_
