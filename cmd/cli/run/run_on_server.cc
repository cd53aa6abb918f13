#include <optional>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/status_macros.h"
#include "cmd/cli/console.h"
#include "cmd/cli/job_output.h"
#include "cmd/cli/run/run_command.h"
#include "cmd/flags/signals.h"
#include "runtime/job/checks.h"
#include "runtime/store/run_files.h"

namespace tributary {
namespace {

// After Ctrl-C, for a server that is not there.
constexpr absl::Duration kPartingWait = absl::Seconds(2);

// Empty for a new job.
absl::StatusOr<std::string> JobToResume(const RunFlags& flags) {
  if (!flags.resume || !flags.job.empty() || !flags.out) return flags.job;
  const std::filesystem::path folder = *flags.out;
  std::string job = run_files::JobIn(folder);
  if (!job.empty() || !FileExists(folder / run_files::kState)) return job;
  return Refused("cannot resume: ", folder.string(), " is not from a server",
                 "\nhelp: --init starts a new job from its state");
}

// Ctrl-C means that the job is not wanted. A closed terminal or a kill says nothing of that.
absl::Status Leave(const Destination& server, const std::string& job, const RunFlags& flags) {
  const std::string advice = absl::StrCat("\nhelp: trib logs ", job, " --follow watches it, and ",
                                          "trib cancel ", job, " stops it");
  if (!WasCtrlC()) return Failed("stopped watching; job ", job, " goes on at the server", advice);
  WriteNotice("cancelling job " + job + "; another Ctrl-C leaves without waiting");
  JobClient client(server, WriteNotice, kPartingWait);
  const absl::StatusOr<v1::JobInfo> ended = client.Cancel(job);
  if (!ended.ok())
    return Failed("interrupted; job ", job, " is not cancelled: ", ended.status().message(),
                  advice);
  if (flags.out) {
    const absl::Status copied = FetchInto(*flags.out, client, job);
    WriteNotice(copied.ok() ? *flags.out + " has a copy of all that the job has committed"
                            : absl::StrCat("could not copy the job: ", copied.message()));
  }
  if (ended->status() != v1::JobInfo::CANCELLED)
    return Failed("interrupted; job ", job, " had already ended: ", NameOf(ended->status()));
  return Failed("interrupted; job ", job, " is cancelled, and the server keeps round ",
                ended->round(), "\nhelp: the same command with --resume --job ", job,
                " carries on");
}

absl::Status RepeatLastResult(JobClient& client, const std::string& job) {
  std::string last;
  const auto keep = [&last](const std::string& line) {
    last = line + "\n";
    return absl::OkStatus();
  };
  TRIB_RETURN_IF_ERROR(client.Watch(job, 0, JobClient::Until::kNow, {.result = keep}).status());
  return WriteOutput(last);
}

absl::Status Attend(JobClient& client, const v1::SubmitResponse& accepted, const RunFlags& flags) {
  const std::string& id = accepted.job().id();
  Console console(static_cast<int64_t>(accepted.job().rounds()),
                  static_cast<int64_t>(accepted.after() == 0 ? 0 : accepted.job().round()));
  console.Message("trib: job " + id);
  const absl::StatusOr<v1::JobInfo> job =
      client.Watch(id, accepted.after(), JobClient::Until::kEnd, console.Events());
  if (!job.ok()) {
    return {job.status().code(),
            absl::StrCat(job.status().message(), "\nnote: job ", id, " has not been cancelled")};
  }
  absl::Status status = OutcomeOf(*job);
  if (flags.out) status.Update(FetchInto(*flags.out, client, id));
  return status.ok() && !console.has_result() ? RepeatLastResult(client, id) : status;
}

}  // namespace

absl::Status RunOnServer(JobSpec spec, const Catalog& catalog, const RunFlags& flags) {
  TRIB_ASSIGN_OR_RETURN(const Destination server, flags.server.ToDestination());
  TRIB_RETURN_IF_ERROR(AddUploads(catalog, spec));
  TRIB_RETURN_IF_ERROR(CheckJob(spec));
  std::optional<ClaimedFolder> claim;
  if (flags.out) {
    TRIB_ASSIGN_OR_RETURN(claim, ClaimForRun(*flags.out));
  }
  TRIB_ASSIGN_OR_RETURN(const std::string resumed, JobToResume(flags));

  JobClient client(server, WriteNotice, spec.options.wait, &CatchStopSignals());
  const absl::StatusOr<v1::SubmitResponse> accepted =
      client.Submit(spec, flags.request_id.value_or(NewUniqueId()), resumed);
  if (absl::IsCancelled(accepted.status()))
    return Failed("interrupted before the server confirmed the job; trib jobs shows if it has one");
  TRIB_RETURN_IF_ERROR(accepted.status());
  const std::string& job = accepted->job().id();
  if (flags.out) {
    TRIB_RETURN_IF_ERROR(run_files::Dedicate(*flags.out, job));
    TRIB_RETURN_IF_ERROR(WriteSettings(*flags.out, spec, OriginOf(flags)));
  }
  if (flags.detach) return WriteOutput(JobLine(accepted->job()));
  const absl::Status status = Attend(client, *accepted, flags);
  return absl::IsCancelled(status) ? Leave(server, job, flags) : status;
}

}  // namespace tributary
