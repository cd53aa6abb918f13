#include <optional>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "cmd/cli/console.h"
#include "cmd/cli/run/run_command.h"
#include "cmd/flags/signals.h"

namespace tributary {

absl::Status RunHere(JobSpec spec, const Catalog& catalog, const RunFlags& flags) {
  const int64_t rounds = spec.executable->program().is_process() ? spec.options.rounds : 0;
  TRIB_ASSIGN_OR_RETURN(const std::unique_ptr<LocalRun> run,
                        LocalRun::Open(std::move(spec), flags.output, OriginOf(flags)));
  Console console(rounds, run->committed_round().value_or(0));
  LocalOptions options = flags.local;
  options.worker_program =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("trib-worker");
  absl::Status status = run->Start(catalog, options, console.Events(), CatchStopSignals());
  if (status.ok()) status = run->session().Run();
  status = run->Close(status);
  if (status.ok() && flags.output.folder && !console.has_result()) {
    // The output ends with the run's last round, even if no round was left to do.
    TRIB_ASSIGN_OR_RETURN(const std::string line, run->LastLine());
    return WriteOutput(line + "\n");
  }
  if (!absl::IsCancelled(status)) return status;
  const std::optional<int64_t> last = run->committed_round();
  if (!last) return Failed("interrupted; the run has stopped, and nothing of it is saved");
  return Failed("interrupted; the run has stopped, and ", flags.output.folder.value_or("").string(),
                " has round ", *last, "\nhelp: the same command with --resume carries on");
}

}  // namespace tributary
