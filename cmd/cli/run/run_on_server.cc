#include <optional>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "cmd/cli/console.h"
#include "cmd/cli/run/run_command.h"
#include "cmd/flags/signals.h"

namespace tributary {
namespace {

// After Ctrl-C, for a server that is not there.
constexpr absl::Duration kPartingWait = absl::Seconds(2);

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
  if (const auto& out = flags.output.folder) {
    const absl::Status copied = FetchInto(*out, client, job);
    WriteNotice(copied.ok() ? out->string() + " has a copy of all that the job has committed"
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
  const auto& out = flags.output.folder;
  const JobEvents events = out ? WithTensorBoard(*out, console.Events()) : console.Events();
  const absl::StatusOr<v1::JobInfo> job =
      client.Watch(id, accepted.after(), JobClient::Until::kEnd, events);
  if (!job.ok()) {
    return {job.status().code(),
            absl::StrCat(job.status().message(), "\nnote: job ", id, " has not been cancelled")};
  }
  absl::Status status = OutcomeOf(*job);
  if (out) status.Update(FetchInto(*out, client, id));
  return status.ok() && !console.has_result() ? RepeatLastResult(client, id) : status;
}

}  // namespace

absl::Status RunOnServer(JobSpec spec, const Catalog& catalog, const RunFlags& flags) {
  TRIB_ASSIGN_OR_RETURN(const Destination server, flags.server.ToDestination());
  JobClient client(server, WriteNotice, spec.options.wait, &CatchStopSignals());
  const absl::StatusOr<SubmittedJob> submitted =
      SubmitJob(client, std::move(spec), catalog, flags.submit, flags.output, OriginOf(flags));
  if (absl::IsCancelled(submitted.status()))
    return Failed("interrupted before the server confirmed the job; trib jobs shows if it has one");
  TRIB_RETURN_IF_ERROR(submitted.status());
  const std::string& job = submitted->response.job().id();
  if (flags.detach) return WriteOutput(JobLine(submitted->response.job()));
  const absl::Status status = Attend(client, submitted->response, flags);
  return absl::IsCancelled(status) ? Leave(server, job, flags) : status;
}

}  // namespace tributary
