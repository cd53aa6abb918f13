#include "runtime/store/initial_state.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "runtime/store/run_database.h"
#include "runtime/store/run_files.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

constexpr int kSnapshotAttempts = 1000;

// The states of one round.
struct Snapshot {
  absl::Cord state;    // This is empty if no round is committed, or if the run is of a main.
  absl::Cord clients;  // As in clients.safetensors.
  bool has_state_at_sites = false;
};

// Returns the state with that hash, or an empty one if the folder does not have it.
absl::StatusOr<absl::Cord> FindState(const fs::path& folder, const std::string& sha256) {
  // A commit renames the first of these to the second, so in this order neither is missed.
  absl::Cord state(ReadFile(folder / run_files::kNextState).value_or(""));
  if (Sha256(state) == sha256) return state;
  TRIB_ASSIGN_OR_RETURN(state, ReadFile(folder / run_files::kState));
  return Sha256(state) == sha256 ? state : absl::Cord();
}

// A run that is going on may replace its state after we have read its checkpoint. The next attempt
// then finds a later checkpoint, which a damaged folder never has.
absl::StatusOr<Snapshot> TakeSnapshot(const fs::path& folder) {
  int64_t last_round = -1;
  for (int attempt = 0; attempt < kSnapshotAttempts; ++attempt) {
    TRIB_ASSIGN_OR_RETURN(RunDatabase database, RunDatabase::OpenToRead(folder));
    TRIB_ASSIGN_OR_RETURN(const std::optional<Checkpoint> last, database.ReadCheckpoint());
    Snapshot snapshot;
    if (!last || last->state_sha256.empty()) return snapshot;
    TRIB_ASSIGN_OR_RETURN(snapshot.state, FindState(folder, last->state_sha256));
    if (snapshot.state.empty()) {
      if (std::exchange(last_round, last->round) != last->round) continue;
      return run_files::ChecksumMismatch(folder / run_files::kState);
    }
    TRIB_ASSIGN_OR_RETURN(std::vector<StoredClient> clients, database.ReadClients());
    snapshot.has_state_at_sites = !clients.empty() && clients[0].state.empty();
    TRIB_ASSIGN_OR_RETURN(snapshot.clients, JoinClients(std::move(clients)));
    return snapshot;
  }
  return Refused("the run in ", folder.string(), " changes its state faster than that can be read");
}

// A copy from a server has no database. It lacks the clients' state if sites have that.
absl::StatusOr<Snapshot> ReadCopy(const fs::path& folder) {
  Snapshot copy;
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
        "that many ", Option("rounds"));
  }
  TRIB_ASSIGN_OR_RETURN(spec.initial_state, ReadFile(file));
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadInitialState(const fs::path& path, JobSpec& spec) {
  if (std::error_code ignored; !fs::is_directory(path, ignored)) return ReadStateFile(path, spec);
  TRIB_ASSIGN_OR_RETURN(Snapshot snapshot, FileExists(path / run_files::kDatabase)
                                               ? TakeSnapshot(path)
                                               : ReadCopy(path));
  if (snapshot.has_state_at_sites && spec.executable->client_state()) {
    return Refused(path.string(), " lacks the clients' state, which never leaves a site",
                   "\nhelp: ", Option("resume"), " carries on that job; ",
                   Option("init", (path / run_files::kState).string()),
                   " lets the clients begin afresh");
  }
  spec.initial_state = std::move(snapshot.state);
  spec.initial_clients = std::move(snapshot.clients);
  return absl::OkStatus();
}

}  // namespace tributary
