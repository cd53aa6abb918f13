#include "runtime/store/run_folder.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "data/formats/safetensors.h"
#include "nlohmann/json.hpp"
#include "runtime/store/run_files.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

constexpr Database::Format kFormat{0x5452'4252, 1, R"sql(
  CREATE TABLE run (epoch INTEGER NOT NULL, checkpoint BLOB, sha256 BLOB);
  INSERT INTO run (epoch) VALUES (0);
  CREATE TABLE clients (
    place INTEGER PRIMARY KEY, name BLOB NOT NULL, version INTEGER NOT NULL,
    sha256 BLOB NOT NULL, state BLOB NOT NULL);
  CREATE TABLE events (
    sequence INTEGER PRIMARY KEY, kind INTEGER NOT NULL, round INTEGER, text BLOB NOT NULL);
)sql"};

constexpr int64_t kKeptMessageBytes = 16 << 20;
constexpr int64_t kBytesOfRow = 32;
constexpr int kSnapshotAttempts = 1000;
// Only a server's folders have it, since only a server has sites.
constexpr const char* kMembership = "attendees.next";
constexpr std::string_view kStateMismatch = "it does not match the checksum in run.sqlite";

absl::StatusOr<absl::Cord> ReadCord(const fs::path& path) {
  TRIB_ASSIGN_OR_RETURN(std::string content, ReadFile(path));
  return absl::Cord(std::move(content));
}

// Empty if the server has no client's state.
absl::StatusOr<absl::Cord> JoinClients(std::vector<StoredClient> clients) {
  NamedTensors all;
  for (StoredClient& client : clients) {
    if (client.state.empty()) continue;
    TRIB_ASSIGN_OR_RETURN(const NamedTensors tensors, DecodeSafetensors(client.state.Flatten()));
    for (const auto& [name, tensor] : tensors)
      all.emplace_back(run_files::ClientPrefix(client.name) + name, tensor);
    client.state.Clear();
  }
  return all.empty() ? absl::Cord() : EncodeSafetensors(all);
}

absl::Cord SitesFile(const Coverage& coverage) {
  const nlohmann::ordered_json names = {{"sites", coverage.sites}, {"absent", coverage.absent}};
  return absl::Cord(names.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

}  // namespace

absl::StatusOr<std::unique_ptr<RunFolder>> RunFolder::Open(const fs::path& path) {
  std::unique_ptr<RunFolder> folder(new RunFolder(path));
  const bool has_state = FileExists(path / run_files::kState);
  if (!has_state || FileExists(path / run_files::kDatabase)) TRIB_RETURN_IF_ERROR(folder->Load());
  if (folder->checkpoint_ || !has_state) return folder;
  return Refused("cannot resume: ", path.string(), " has a ", run_files::kState, ", but no ",
                 run_files::kDatabase,
                 " that says of which run\nhelp: --init starts a new run from that state");
}

std::unique_ptr<RunFolder> RunFolder::Replace(const fs::path& path) {
  return std::unique_ptr<RunFolder>(new RunFolder(path));
}

absl::Status RunFolder::CheckDatabase(const fs::path& path) {
  return Database::OpenToRead(path / run_files::kDatabase, kFormat).status();
}

// A run that is going on may replace its state after we have read its checkpoint. The next attempt
// then finds a later checkpoint, which a damaged folder never has.
absl::StatusOr<RunFolder::Snapshot> RunFolder::TakeSnapshot(const fs::path& path) {
  int64_t last_round = -1;
  for (int attempt = 0; attempt < kSnapshotAttempts; ++attempt) {
    RunFolder folder(path);
    TRIB_ASSIGN_OR_RETURN(std::optional<Snapshot> snapshot, folder.TrySnapshot());
    if (snapshot) return *std::move(snapshot);
    if (std::exchange(last_round, folder.checkpoint_->round) == folder.checkpoint_->round)
      return folder.Damaged(run_files::kState, kStateMismatch);
  }
  return Refused("the run in ", path.string(), " changes its state faster than that can be read");
}

absl::StatusOr<std::optional<RunFolder::Snapshot>> RunFolder::TrySnapshot() {
  TRIB_ASSIGN_OR_RETURN(database_, Database::OpenToRead(path_ / run_files::kDatabase, kFormat));
  // One transaction, so that the clients are those of the checkpoint.
  TRIB_RETURN_IF_ERROR(database_->Run("BEGIN"));
  TRIB_RETURN_IF_ERROR(ReadCheckpoint());
  if (!checkpoint_ || checkpoint_->state_sha256.empty()) return Snapshot();
  // In the order in which a commit renames it.
  for (const char* const file : {run_files::kNextState, run_files::kState}) {
    absl::StatusOr<absl::Cord> state = ReadCord(path_ / file);
    if (!state.ok() && file == run_files::kState) return state.status();
    if (!state.ok() || Sha256(*state) != checkpoint_->state_sha256) continue;
    TRIB_ASSIGN_OR_RETURN(std::vector<StoredClient> clients, Clients());
    const bool is_at_sites = !clients.empty() && clients[0].state.empty();
    TRIB_ASSIGN_OR_RETURN(absl::Cord joined, JoinClients(std::move(clients)));
    return Snapshot{*std::move(state), std::move(joined), is_at_sites};
  }
  return std::nullopt;
}

absl::Status RunFolder::Damaged(const char* file, std::string_view fault) const {
  return Refused((path_ / file).string(), " is damaged: ", fault);
}

absl::Status RunFolder::Load() {
  TRIB_ASSIGN_OR_RETURN(database_, Database::Open(path_ / run_files::kDatabase, kFormat));
  TRIB_RETURN_IF_ERROR(ReadCheckpoint());
  return FinishRename();
}

absl::Status RunFolder::ReadCheckpoint() {
  return database_->Query(
      "SELECT checkpoint, sha256 FROM run WHERE sha256 NOT NULL", {}, [this](const auto& row) {
        if (Sha256(absl::Cord(row.Bytes(0))) != row.Bytes(1))
          return Damaged(run_files::kDatabase, "its checkpoint does not match its checksum");
        TRIB_ASSIGN_OR_RETURN(checkpoint_, Checkpoint::Decode(row.Bytes(0)));
        return absl::OkStatus();
      });
}

// A next state that the checkpoint names was committed. Any other is of a round that was not.
absl::Status RunFolder::FinishRename() const {
  const fs::path next = path_ / run_files::kNextState;
  if (!FileExists(next)) return absl::OkStatus();
  TRIB_ASSIGN_OR_RETURN(const absl::Cord state, ReadCord(next));
  if (checkpoint_ && Sha256(state) == checkpoint_->state_sha256) {
    TRIB_RETURN_IF_ERROR(KeepIfBest(state));
    return RenameFile(next, path_ / run_files::kState);
  }
  RemoveFile(next);
  return absl::OkStatus();
}

// Between a commit and its renaming, so that after a crash FinishRename does it.
absl::Status RunFolder::KeepIfBest(const absl::Cord& state) const {
  const bool is_best =
      checkpoint_ && checkpoint_->best && checkpoint_->best->round == checkpoint_->round;
  return is_best ? ReplaceFile(path_ / run_files::kBest, state) : absl::OkStatus();
}

absl::StatusOr<int64_t> RunFolder::Begin() {
  const absl::MutexLock lock(mutex_);
  int64_t epoch = 0;
  if (!database_) return epoch;
  TRIB_RETURN_IF_ERROR(database_->Commit([&] {
    return database_->Query("UPDATE run SET epoch = epoch + 1 RETURNING epoch", {},
                            [&](const auto& row) {
                              epoch = row.Integer(0);
                              return absl::OkStatus();
                            });
  }));
  // A machine that loses power may forget messages that a watcher has seen, so their numbers are
  // not used again.
  oldest_kept_ = last_sequence_ = epoch << 32;
  if (checkpoint_) TRIB_RETURN_IF_ERROR(RewriteLines());
  return epoch;
}

std::optional<Checkpoint> RunFolder::checkpoint() const {
  const absl::MutexLock lock(mutex_);
  return checkpoint_;
}

absl::StatusOr<absl::Cord> RunFolder::State() const {
  TRIB_ASSIGN_OR_RETURN(absl::Cord state, ReadCord(path_ / run_files::kState));
  if (checkpoint_ && Sha256(state) == checkpoint_->state_sha256) return state;
  return Damaged(run_files::kState, kStateMismatch);
}

absl::StatusOr<absl::Cord> RunFolder::ReadState() const {
  const absl::MutexLock lock(mutex_);
  return State();
}

absl::StatusOr<std::vector<StoredClient>> RunFolder::Clients() const {
  std::vector<StoredClient> clients;
  if (!database_) return clients;
  TRIB_RETURN_IF_ERROR(database_->Query(
      "SELECT place, name, version, state, sha256 FROM clients ORDER BY place", {},
      [&](const auto& row) {
        const StoredClient& client = clients.emplace_back(row.Integer(0), std::string(row.Bytes(1)),
                                                          row.Integer(2), absl::Cord(row.Bytes(3)));
        if (Sha256(client.state) == row.Bytes(4)) return absl::OkStatus();
        return Damaged(run_files::kDatabase, "the state of client " + client.name + " has changed");
      }));
  return clients;
}

absl::StatusOr<std::vector<StoredClient>> RunFolder::ReadClients() const {
  const absl::MutexLock lock(mutex_);
  return Clients();
}

absl::StatusOr<absl::Cord> RunFolder::Lines() const {
  absl::Cord lines;
  if (!database_) return lines;
  TRIB_RETURN_IF_ERROR(database_->Query("SELECT text FROM events WHERE kind = 1 ORDER BY sequence",
                                        {}, [&](const auto& row) {
                                          lines.Append(row.Bytes(0));
                                          lines.Append("\n");
                                          return absl::OkStatus();
                                        }));
  return lines;
}

absl::Status RunFolder::RewriteLines() const {
  TRIB_ASSIGN_OR_RETURN(const absl::Cord lines, Lines());
  return ReplaceFile(path_ / run_files::kLines, lines);
}

absl::Status RunFolder::Record(const Checkpoint& checkpoint, std::span<const StoredClient> clients,
                               const std::string& line, bool repeats_round) {
  const std::string bytes = checkpoint.Encode();
  TRIB_RETURN_IF_ERROR(database_->Run("UPDATE run SET checkpoint = ?, sha256 = ?",
                                      {bytes, Sha256(absl::Cord(bytes))}));
  for (const StoredClient& client : clients) {
    TRIB_RETURN_IF_ERROR(database_->Run("REPLACE INTO clients VALUES (?, ?, ?, ?, ?)",
                                        {client.place, client.name, client.version,
                                         Sha256(client.state), std::string(client.state)}));
  }
  if (repeats_round)
    TRIB_RETURN_IF_ERROR(database_->Run("DELETE FROM events WHERE round = ?", {checkpoint.round}));
  if (line.empty()) return absl::OkStatus();
  return database_->Run("INSERT INTO events VALUES (?, 1, ?, ?)",
                        {++last_sequence_, checkpoint.round, line});
}

absl::Status RunFolder::Commit(const Checkpoint& checkpoint, const absl::Cord& state,
                               std::span<const StoredClient> clients, const std::string& line) {
  const absl::MutexLock lock(mutex_);
  if (!database_) {
    TRIB_RETURN_IF_ERROR(run_files::SetAside(path_));
    TRIB_RETURN_IF_ERROR(Load());
  }
  const fs::path next = path_ / run_files::kNextState;
  const bool repeats_round = checkpoint_ && checkpoint_->round == checkpoint.round;
  if (!state.empty()) {
    if (const absl::Status written = WriteFile(next, state); !written.ok()) {
      RemoveFile(next);
      return written;
    }
    TRIB_RETURN_IF_ERROR(SyncFolder(path_));
  }
  if (!checkpoint.membership.unmasked.empty()) RemoveFile(path_ / kMembership);
  // If this fails, only the next Open can tell whether it reached the disk, so the next state
  // stays.
  TRIB_RETURN_IF_ERROR(
      database_->Commit([&] { return Record(checkpoint, clients, line, repeats_round); }));
  checkpoint_ = checkpoint;
  if (!clients.empty()) RemoveFile(path_ / run_files::kClients);
  TRIB_RETURN_IF_ERROR(KeepIfBest(state));
  if (!state.empty()) TRIB_RETURN_IF_ERROR(RenameFile(next, path_ / run_files::kState));
  if (repeats_round) return RewriteLines();
  const fs::path lines = path_ / run_files::kLines;
  if (line.empty() || std::ofstream(lines, std::ios::app) << line << '\n' << std::flush)
    return absl::OkStatus();
  return Failed("cannot write ", lines.string(), ": ", std::generic_category().message(errno));
}

// It is not synced, since a round would be slower. Without it, sites still refuse a second sum.
void RunFolder::NoteMembership(MembershipSnapshot membership) {
  const absl::MutexLock lock(mutex_);
  const fs::path file = path_ / kMembership;
  const fs::path written = fs::path(file).concat(".part");
  if (std::ofstream(written) << Checkpoint{.membership = std::move(membership)}.Encode()
                             << std::flush)
    RenameFile(written, file).IgnoreError();
}

std::optional<MembershipSnapshot> RunFolder::ReadMembership() const {
  const absl::MutexLock lock(mutex_);
  absl::StatusOr<Checkpoint> noted = Checkpoint::Decode(ReadFile(path_ / kMembership).value_or(""));
  if (noted.ok() && !noted->membership.unmasked.empty()) return std::move(noted->membership);
  return checkpoint_ ? std::optional(checkpoint_->membership) : std::nullopt;
}

absl::Status RunFolder::AddMessage(JobEvent::Kind kind, std::string_view text) {
  const absl::MutexLock lock(mutex_);
  message_bytes_ += std::ssize(text) + kBytesOfRow;
  if (message_bytes_ > kKeptMessageBytes) {
    message_bytes_ = 0;
    TRIB_RETURN_IF_ERROR(database_->Run("DELETE FROM events WHERE kind != 1 AND sequence <= ?",
                                        {std::exchange(oldest_kept_, last_sequence_)}));
  }
  return database_->Run("INSERT INTO events VALUES (?, ?, NULL, ?)",
                        {++last_sequence_, static_cast<int64_t>(kind), text});
}

absl::StatusOr<std::vector<JobEvent>> RunFolder::EventsAfter(int64_t sequence) const {
  const absl::MutexLock lock(mutex_);
  std::vector<JobEvent> events;
  TRIB_RETURN_IF_ERROR(database_->Query(
      "SELECT sequence, kind, text FROM events WHERE sequence > ? ORDER BY sequence LIMIT 256",
      {sequence}, [&](const auto& row) {
        events.emplace_back(row.Integer(0), static_cast<JobEvent::Kind>(row.Integer(1)),
                            std::string(row.Bytes(2)));
        return absl::OkStatus();
      }));
  return events;
}

absl::StatusOr<int64_t> RunFolder::LastSequence() const {
  const absl::MutexLock lock(mutex_);
  int64_t last = 0;
  TRIB_RETURN_IF_ERROR(
      database_->Query("SELECT max(sequence) FROM events", {}, [&](const auto& row) {
        last = row.Integer(0);
        return absl::OkStatus();
      }));
  return last;
}

absl::StatusOr<std::map<std::string, absl::Cord>> RunFolder::Files() const {
  const absl::MutexLock lock(mutex_);
  std::map<std::string, absl::Cord> files;
  TRIB_ASSIGN_OR_RETURN(files[run_files::kLines], Lines());
  if (checkpoint_ && !checkpoint_->coverage.sites.empty())
    files[run_files::kSites] = SitesFile(checkpoint_->coverage);
  if (!checkpoint_ || checkpoint_->state_sha256.empty()) return files;
  TRIB_ASSIGN_OR_RETURN(files[run_files::kState], State());
  if (checkpoint_->best) {
    TRIB_ASSIGN_OR_RETURN(files[run_files::kBest], ReadCord(path_ / run_files::kBest));
    if (Sha256(files[run_files::kBest]) != checkpoint_->best->state_sha256)
      return Damaged(run_files::kBest, kStateMismatch);
  }
  TRIB_ASSIGN_OR_RETURN(std::vector<StoredClient> clients, Clients());
  TRIB_ASSIGN_OR_RETURN(absl::Cord joined, JoinClients(std::move(clients)));
  if (!joined.empty()) files[run_files::kClients] = std::move(joined);
  return files;
}

absl::Status RunFolder::WriteClientsFile() const {
  const absl::MutexLock lock(mutex_);
  TRIB_ASSIGN_OR_RETURN(std::vector<StoredClient> clients, Clients());
  TRIB_ASSIGN_OR_RETURN(const absl::Cord joined, JoinClients(std::move(clients)));
  return joined.empty() ? absl::OkStatus() : ReplaceFile(path_ / run_files::kClients, joined);
}

}  // namespace tributary
