#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/status_macros.h"
#include "base/thread_pool.h"
#include "cmd/cli/console.h"
#include "cmd/cli/run/run_command.h"
#include "cmd/cli/run/run_record.h"
#include "cmd/flags/signals.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "runtime/server/launch.h"
#include "runtime/store/run_files.h"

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

absl::Status Launch(const JobSpec& spec, const Catalog& catalog, const RunFlags& flags,
                    const JobEvents& events, RunFolder* folder) {
  const JobHost host{
      .folder = folder,
      .cancelled = &CatchStopSignals(),
      .revealed = flags.out ? fs::path(*flags.out) / run_files::kReveals : fs::path()};
  if (!flags.out && RevealsToOneParty(spec.executable->program()))
    events.notice("without --out, what is revealed to one party is not kept");
  if (!flags.workers)
    return RunInProcess(spec, catalog, flags.threads.value_or(AllowedCores()), events, host);
  const LocalWorkers workers{fs::read_symlink("/proc/self/exe").replace_filename("trib-worker"),
                             *flags.workers,
                             flags.threads.value_or(std::max(AllowedCores() / *flags.workers, 1)),
                             flags.data, flags.partition};
  return RunOnLocalWorkers(spec, catalog, workers, events, host);
}

absl::StatusOr<std::unique_ptr<RunFolder>> OpenFolder(const fs::path& path, bool resume) {
  if (!resume) {
    TRIB_RETURN_IF_ERROR(run_files::ShelveReveals(path));
    return RunFolder::Replace(path);
  }
  if (const std::string job = run_files::JobIn(path); !job.empty()) {
    return Refused("cannot resume: ", path.string(), " is a copy of job ", job, " of a server",
                   "\nhelp: give --server; or --init, which starts a new run from its state");
  }
  return RunFolder::Open(path);
}

// So that the last line of a run's output is its last round, whenever it was stopped before.
absl::Status RepeatLastLine(const fs::path& folder) {
  TRIB_ASSIGN_OR_RETURN(std::string lines, ReadFile(folder / run_files::kLines));
  absl::StripTrailingAsciiWhitespace(&lines);
  return WriteOutput(lines.substr(lines.rfind('\n') + 1) + "\n");
}

}  // namespace

absl::Status RunHere(const JobSpec& spec, const Catalog& catalog, const RunFlags& flags) {
  std::optional<ClaimedFolder> claim;
  std::unique_ptr<RunFolder> folder;
  if (flags.out) {
    TRIB_ASSIGN_OR_RETURN(claim, ClaimForRun(*flags.out));
    TRIB_ASSIGN_OR_RETURN(folder, OpenFolder(*flags.out, flags.resume));
  }
  const auto committed = [&] { return folder ? folder->checkpoint() : std::nullopt; };
  Console console(spec.executable->program().is_process() ? spec.options.rounds : 0,
                  committed().value_or(Checkpoint()).round);
  JobEvents events = console.Events();
  // Until the first result, the folder may still hold another run.
  events.result = [&, show = events.result](const std::string& line) -> absl::Status {
    if (flags.out && !console.has_result())
      TRIB_RETURN_IF_ERROR(WriteSettings(*flags.out, spec, flags));
    return show(line);
  };
  absl::Status status = Launch(spec, catalog, flags, events, folder.get());
  if (flags.out) status.Update(run_files::RestoreReveals(*flags.out));
  const std::optional<Checkpoint> last = committed();
  if (last && flags.out && (console.has_result() || status.code() != kRefused)) {
    status.Update(folder->WriteClientsFile());
    status.Update(WriteReport(*flags.out));
  }
  if (status.ok() && flags.out && !console.has_result()) return RepeatLastLine(*flags.out);
  if (!absl::IsCancelled(status)) return status;
  if (!last) return Failed("interrupted; the run has stopped, and nothing of it is saved");
  return Failed("interrupted; the run has stopped, and ", flags.out.value_or(""), " has round ",
                last->round, "\nhelp: the same command with --resume carries on");
}

}  // namespace tributary
