#include "launch/remote_job.h"

#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "report/tensorboard.h"
#include "runtime/job/checks.h"
#include "runtime/store/run_files.h"

namespace tributary {
namespace {

// Empty for a new job.
absl::StatusOr<std::string> JobToResume(const SubmitOptions& options, const OutputOptions& output) {
  if (!output.resume || !options.job.empty() || !output.folder) return options.job;
  std::string job = run_files::JobIn(*output.folder);
  if (!job.empty() || !FileExists(*output.folder / run_files::kState)) return job;
  return Refused("cannot resume: ", output.folder->string(), " is not from a server",
                 "\nhelp: ", Option("init"), " starts a new job from its state");
}

}  // namespace

absl::StatusOr<SubmittedJob> SubmitJob(JobClient& client, JobSpec spec, const Catalog& uploads,
                                       const SubmitOptions& options, const OutputOptions& output,
                                       const RunOrigin& origin) {
  TRIB_RETURN_IF_ERROR(AddUploads(uploads, spec));
  TRIB_RETURN_IF_ERROR(CheckJob(spec));
  SubmittedJob submitted;
  if (output.folder) {
    TRIB_ASSIGN_OR_RETURN(submitted.folder, ClaimForRun(*output.folder));
  }
  TRIB_ASSIGN_OR_RETURN(const std::string resumed, JobToResume(options, output));
  TRIB_ASSIGN_OR_RETURN(submitted.response,
                        client.Submit(spec, options.request_id.value_or(NewUniqueId()), resumed));
  if (output.folder) {
    TRIB_RETURN_IF_ERROR(run_files::Dedicate(*output.folder, submitted.response.job().id()));
    TRIB_RETURN_IF_ERROR(WriteSettings(*output.folder, spec, origin));
    if (output.tensorboard) TRIB_RETURN_IF_ERROR(report::WriteEvents(*output.folder));
  }
  return submitted;
}

JobEvents WithTensorBoard(const std::filesystem::path& folder, JobEvents events) {
  if (!FileExists(folder / run_files::kEvents)) return events;
  events.result = [folder, next = std::move(events.result)](const std::string& line) {
    const absl::Status status = report::AppendEvents(folder, line);
    return status.ok() && next ? next(line) : status;
  };
  return events;
}

std::string FormatInstant(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

JsonObject WorkerLine(const v1::WorkerInfo& worker) {
  const char* const kind = worker.pool() ? "pool" : "site";
  JsonObject line;
  line.Add("name", worker.name())
      .Add("kind", worker.dealer() ? "dealer" : kind)
      .Add("policy", worker.has_policy())
      .Add("datasets", worker.datasets())
      .Add("threads", worker.threads())
      .Add("device", worker.device().empty() ? "cpu" : worker.device())
      .Add("connected", FormatInstant(absl::FromUnixSeconds(worker.connected_unix_seconds())))
      .Add("draining", worker.leaving());
  return line;
}

JsonObject JobLine(const v1::JobInfo& job) {
  JsonObject line;
  line.Add("job", job.id())
      .Add("status", NameOf(job.status()))
      .Add("round", job.round())
      .Add("rounds", job.rounds())
      .Add("analyst", job.analyst())
      .Add("submitted", FormatInstant(absl::FromUnixSeconds(job.submitted_unix_seconds())))
      .Add("digest", job.digest());
  if (!job.notice().empty()) line.Add("notice", job.notice());
  if (job.has_failure()) line.Add("error", job.failure().message());
  return line;
}

absl::Status FetchInto(const std::filesystem::path& folder, JobClient& client,
                       const std::string& job) {
  TRIB_ASSIGN_OR_RETURN(const auto files, client.Fetch(job));
  if (files.size() == 1 && files.begin()->second.empty()) return absl::OkStatus();
  TRIB_RETURN_IF_ERROR(run_files::Dedicate(folder, job));
  for (const auto& [name, content] : files)
    TRIB_RETURN_IF_ERROR(ReplaceFile(folder / name, content));
  if (FileExists(folder / run_files::kEvents)) TRIB_RETURN_IF_ERROR(report::WriteEvents(folder));
  return WriteReport(folder);
}

}  // namespace tributary
