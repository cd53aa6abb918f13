#include <memory>
#include <string>

#include "CLI/CLI.hpp"
#include "base/error.h"
#include "base/status_macros.h"
#include "cmd/cli/commands.h"
#include "cmd/cli/console.h"
#include "cmd/flags/connection_flags.h"
#include "launch/remote_job.h"
#include "launch/run_output.h"
#include "runtime/store/run_files.h"

namespace tributary {
namespace {

struct Flags {
  ServerFlags server;
  std::optional<absl::Duration> wait;
  std::string job;
  std::string out;
  bool follow = false;
};

absl::Status Print(const absl::StatusOr<v1::JobInfo>& job) {
  return job.ok() ? WriteOutput(JobLine(*job)) : job.status();
}

absl::Status Jobs(JobClient& client, const Flags& /*flags*/) {
  TRIB_ASSIGN_OR_RETURN(const std::vector<v1::JobInfo> jobs, client.List());
  for (const v1::JobInfo& job : jobs) TRIB_RETURN_IF_ERROR(Print(job));
  return absl::OkStatus();
}

absl::Status Logs(JobClient& client, const Flags& flags) {
  Console console(0);
  const auto until = flags.follow ? JobClient::Until::kEnd : JobClient::Until::kNow;
  TRIB_ASSIGN_OR_RETURN(const v1::JobInfo job, client.Watch(flags.job, 0, until, console.Events()));
  const absl::Status outcome = OutcomeOf(job);
  if (flags.follow) return outcome;
  if (job.has_failure()) console.Message(std::string(outcome.message()));
  WriteNotice(absl::StrCat("job ", job.id(), ": ", NameOf(job.status())));
  return absl::OkStatus();
}

absl::Status Cancel(JobClient& client, const Flags& flags) {
  return Print(client.Cancel(flags.job));
}

absl::Status Delete(JobClient& client, const Flags& flags) {
  return Print(client.Delete(flags.job));
}

absl::Status Fetch(JobClient& client, const Flags& flags) {
  TRIB_ASSIGN_OR_RETURN(const v1::JobInfo job,
                        client.Watch(flags.job, INT64_MAX, JobClient::Until::kNow, {}));
  TRIB_ASSIGN_OR_RETURN(const ClaimedFolder folder, ClaimForRun(flags.out));
  TRIB_RETURN_IF_ERROR(FetchInto(folder.path(), client, flags.job));
  if (run_files::JobIn(folder.path()) != flags.job)
    return Failed("job ", job.id(), " (", NameOf(job.status()), ") has no result to fetch");
  return Print(job);
}

absl::Status Workers(JobClient& client, const Flags& /*flags*/) {
  TRIB_ASSIGN_OR_RETURN(const std::vector<v1::WorkerInfo> workers, client.ListWorkers());
  for (const v1::WorkerInfo& worker : workers)
    TRIB_RETURN_IF_ERROR(WriteOutput(WorkerLine(worker)));
  return absl::OkStatus();
}

}  // namespace

void AddJobCommands(CLI::App& app, Commands& commands) {
  const auto flags = std::make_shared<Flags>();
  const auto add = [&](const char* name, const char* summary, const char* example, auto* act) {
    CLI::App* const command = app.add_subcommand(name, summary);
    AddExample(*command, absl::StrCat(example, " --server hub.example:7470 --tls analyst"));
    flags->server.AddTo(*command, "The server")->required();
    AddSecondsFlag(*command, "--wait", flags->wait,
                   "How long to wait for the server (default: 60)");
    commands[command] = [flags, act]() -> absl::Status {
      TRIB_ASSIGN_OR_RETURN(Destination server, flags->server.ToDestination());
      JobClient client(std::move(server), WriteNotice, flags->wait);
      return act(client, *flags);
    };
    return command;
  };
  const auto add_for_job = [&](const char* name, const char* summary, const char* example,
                               auto* act) {
    CLI::App* const command = add(name, summary, example, act);
    command->add_option("JOB", flags->job, "The job's id")->required();
    return command;
  };
  add("jobs", "List your jobs on a server", "trib jobs", Jobs);
  add_for_job("logs", "Print a job's results and messages", "trib logs 3f9c1a7be2d04c58 --follow",
              Logs)
      ->add_flag("-f,--follow", flags->follow, "Go on until it ends, and exit as trib run would");
  add_for_job("cancel", "Stop a job, and keep its last checkpoint", "trib cancel 3f9c1a7be2d04c58",
              Cancel);
  add_for_job("fetch", "Copy a job's last checkpoint from its server",
              "trib fetch 3f9c1a7be2d04c58 -o result", Fetch)
      ->add_option("-o,--out", flags->out, "Where to put it")
      ->type_name("DIR")
      ->required();
  add_for_job("delete", "Remove a job that has ended from its server",
              "trib delete 3f9c1a7be2d04c58", Delete);
  add("workers", "List the workers that are connected to a server", "trib workers", Workers);
}

}  // namespace tributary
