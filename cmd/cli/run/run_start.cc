#include "cmd/cli/run/run_start.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "runtime/store/run_files.h"
#include "runtime/store/run_folder.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

// A copy from a server has no database. It lacks the clients' state if sites have that.
absl::StatusOr<RunFolder::Snapshot> ReadCopy(const fs::path& folder) {
  RunFolder::Snapshot copy;
  TRIB_ASSIGN_OR_RETURN(copy.state, ReadFile(folder / run_files::kState));
  if (FileExists(folder / run_files::kClients)) {
    TRIB_ASSIGN_OR_RETURN(copy.clients, ReadFile(folder / run_files::kClients));
  }
  copy.has_state_at_sites = copy.clients.empty() && !run_files::JobIn(folder).empty();
  return copy;
}

bool EvaluatesClientState(const Executable& executable) {
  const ExecutableEntry* const evaluate = executable.Find(Program::kEvaluate);
  return evaluate != nullptr &&
         std::ranges::any_of(evaluate->stages, &ExecutableStage::reads_state);
}

absl::Status ReadStateFile(const fs::path& file, JobSpec& spec) {
  if (spec.options.rounds == 0 && run_files::BelongsToRun(file) &&
      EvaluatesClientState(*spec.executable)) {
    return Refused(
        file.string(), " lacks the clients' state, so this would not score what the run ",
        "trained\nhelp: name the run's folder. For its best round, first run again with ",
        "that many --rounds");
  }
  TRIB_ASSIGN_OR_RETURN(spec.initial_state, ReadFile(file));
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadInitialState(const fs::path& path, JobSpec& spec) {
  if (std::error_code ignored; !fs::is_directory(path, ignored)) return ReadStateFile(path, spec);
  TRIB_ASSIGN_OR_RETURN(RunFolder::Snapshot snapshot, FileExists(path / run_files::kDatabase)
                                                          ? RunFolder::TakeSnapshot(path)
                                                          : ReadCopy(path));
  if (snapshot.has_state_at_sites && spec.executable->client_state()) {
    return Refused(path.string(), " lacks the clients' state, which never leaves a site",
                   "\nhelp: --resume carries on that job; --init ",
                   (path / run_files::kState).string(), " lets the clients begin afresh");
  }
  spec.initial_state = std::move(snapshot.state);
  spec.initial_clients = std::move(snapshot.clients);
  return absl::OkStatus();
}

}  // namespace tributary
