#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/thread_pool.h"
#include "cmd/cli/console.h"
#include "cmd/cli/run/run_command.h"
#include "cmd/flags/signals.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "runtime/job/checks.h"
#include "runtime/server/local_workers.h"
#include "runtime/session.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

bool RevealsToOneParty(const Program& program) {
  return std::ranges::any_of(program.entries(), [](const ir::Entry& entry) {
    return ir::Contains(entry.AsLambda(), [](const ir::Expr& node) {
      return ir::IsDelivery(ir::CalledIntrinsic(node));
    });
  });
}

std::vector<std::string> WorkerWords(const LocalWorker& worker, const RunFlags& flags,
                                     const SessionHost& host) {
  std::vector<std::string> words = {
      fs::read_symlink("/proc/self/exe").replace_filename("trib-worker"),
      "--server=" + worker.server, "--tls=" + worker.tls.string(), "--quiet",
      worker.name ? "--pool" : "--dealer"};
  if (!worker.name) return words;
  const int threads =
      flags.threads.value_or(std::max(AllowedCores() / flags.workers.value_or(1), 1));
  words.insert(words.end(),
               {"--name=" + *worker.name, absl::StrCat("--threads=", threads), "--one-job"});
  if (!host.revealed.empty()) words.push_back("--out=" + host.revealed.string());
  for (const std::string& source : flags.data) words.push_back("--data=" + source);
  if (!flags.partition.empty()) words.push_back("--partition=" + flags.partition);
  return words;
}

absl::StatusOr<std::unique_ptr<Session>> StartSession(const JobSpec& spec, const Catalog& catalog,
                                                      const RunFlags& flags,
                                                      const JobEvents& events,
                                                      const SessionHost& host) {
  if (!flags.workers)
    return Session::Simulate(spec, catalog, flags.threads.value_or(AllowedCores()), events, host);
  TRIB_RETURN_IF_ERROR(CheckDatasets(spec, catalog));
  TRIB_RETURN_IF_ERROR(CheckJob(spec));
  const auto command = [&](const LocalWorker& worker) { return WorkerWords(worker, flags, host); };
  TRIB_ASSIGN_OR_RETURN(
      std::unique_ptr<Fleet> fleet,
      StartLocalWorkers(*flags.workers, spec.executable->program().uses_secrets(), command));
  return Session::Create(spec, std::move(fleet), events, host);
}

absl::Status RunSession(const JobSpec& spec, const Catalog& catalog, const RunFlags& flags,
                        const JobEvents& events, SessionHost host) {
  host.cancelled = &CatchStopSignals();
  TRIB_ASSIGN_OR_RETURN(const std::unique_ptr<Session> session,
                        StartSession(spec, catalog, flags, events, host));
  return session->Run();
}

int64_t RoundsOf(const JobSpec& spec) {
  return spec.executable->program().is_process() ? spec.options.rounds : 0;
}

absl::Status RunInto(const std::string& out, const JobSpec& spec, const Catalog& catalog,
                     const RunFlags& flags) {
  TRIB_ASSIGN_OR_RETURN(RunOutput output, RunOutput::Open(out, flags.resume));
  RunFolder& folder = output.folder();
  Console console(RoundsOf(spec), folder.checkpoint().value_or(Checkpoint()).round);
  const RunOrigin origin = OriginOf(flags);
  const absl::Status status =
      output.Close(RunSession(spec, catalog, flags, output.Observe(console.Events(), spec, origin),
                              {.folder = &folder, .revealed = output.revealed()}));
  if (status.ok() && !output.has_result()) {
    // The output ends with the run's last round, even if no round was left to do.
    TRIB_ASSIGN_OR_RETURN(const std::string line, folder.LastLine());
    return WriteOutput(line + "\n");
  }
  const std::optional<Checkpoint> last = folder.checkpoint();
  if (!absl::IsCancelled(status) || !last) return status;
  return Failed("interrupted; the run has stopped, and ", out, " has round ", last->round,
                "\nhelp: the same command with --resume carries on");
}

absl::Status RunWithoutFolder(const JobSpec& spec, const Catalog& catalog, const RunFlags& flags) {
  Console console(RoundsOf(spec));
  const JobEvents events = console.Events();
  if (RevealsToOneParty(spec.executable->program()))
    events.notice("without --out, what is revealed to one party is not kept");
  return RunSession(spec, catalog, flags, events, {});
}

}  // namespace

absl::Status RunHere(const JobSpec& spec, const Catalog& catalog, const RunFlags& flags) {
  const absl::Status status = flags.out ? RunInto(*flags.out, spec, catalog, flags)
                                        : RunWithoutFolder(spec, catalog, flags);
  if (!absl::IsCancelled(status)) return status;
  return Failed("interrupted; the run has stopped, and nothing of it is saved");
}

}  // namespace tributary
