#include "cmd/cli/job_output.h"

#include "absl/strings/str_format.h"
#include "base/escaping.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "cmd/cli/console.h"
#include "cmd/cli/run/run_record.h"
#include "runtime/store/run_files.h"

namespace tributary {

std::string JobLine(const v1::JobInfo& job) {
  std::string line = absl::StrFormat(
      R"({"job": %s, "status": "%s", "round": %d, "rounds": %d, "analyst": %s, "submitted": "%s", )"
      R"("digest": %s)",
      JsonString(job.id()), NameOf(job.status()), job.round(), job.rounds(),
      JsonString(job.analyst()), FormatInstant(absl::FromUnixSeconds(job.submitted_unix_seconds())),
      JsonString(job.digest()));
  if (!job.notice().empty()) line += ", \"notice\": " + JsonString(job.notice());
  if (job.has_failure()) line += ", \"error\": " + JsonString(job.failure().message());
  return line + "}\n";
}

absl::Status Dedicate(const std::filesystem::path& folder, const std::string& job) {
  if (run_files::JobIn(folder) == job) return absl::OkStatus();
  TRIB_RETURN_IF_ERROR(run_files::ShelveReveals(folder));
  TRIB_RETURN_IF_ERROR(run_files::SetAside(folder));
  return ReplaceFile(folder / run_files::kJob, absl::Cord(job + "\n"));
}

absl::Status FetchInto(const std::filesystem::path& folder, JobClient& client,
                       const std::string& job) {
  TRIB_ASSIGN_OR_RETURN(const auto files, client.Fetch(job));
  if (files.size() == 1 && files.begin()->second.empty()) return absl::OkStatus();
  TRIB_RETURN_IF_ERROR(Dedicate(folder, job));
  for (const auto& [name, content] : files)
    TRIB_RETURN_IF_ERROR(ReplaceFile(folder / name, content));
  return WriteReport(folder);
}

}  // namespace tributary
