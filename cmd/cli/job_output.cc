#include "cmd/cli/job_output.h"

#include "base/files.h"
#include "base/status_macros.h"
#include "cmd/cli/console.h"
#include "report/run_output.h"
#include "runtime/store/run_files.h"

namespace tributary {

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
  return WriteReport(folder);
}

}  // namespace tributary
