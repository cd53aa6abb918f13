#include "runtime/store/run_database.h"

#include "base/error.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "data/formats/safetensors.h"
#include "runtime/store/run_files.h"

namespace tributary {
namespace {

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

}  // namespace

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

absl::StatusOr<RunDatabase> RunDatabase::Open(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / run_files::kDatabase;
  TRIB_ASSIGN_OR_RETURN(Database database, Database::Open(file, kFormat));
  return RunDatabase(std::move(database), file);
}

absl::StatusOr<RunDatabase> RunDatabase::OpenToRead(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / run_files::kDatabase;
  TRIB_ASSIGN_OR_RETURN(Database database, Database::OpenToRead(file, kFormat));
  TRIB_RETURN_IF_ERROR(database.Run("BEGIN"));
  return RunDatabase(std::move(database), file);
}

absl::Status RunDatabase::Damaged(std::string_view fault) const {
  return Refused(file_.string(), " is damaged: ", fault);
}

absl::StatusOr<int64_t> RunDatabase::Number(const char* sql) {
  int64_t number = 0;
  TRIB_RETURN_IF_ERROR(database_.Query(sql, {}, [&](const auto& row) {
    number = row.Integer(0);
    return absl::OkStatus();
  }));
  return number;
}

absl::StatusOr<int64_t> RunDatabase::BeginEpoch() {
  absl::StatusOr<int64_t> epoch;
  TRIB_RETURN_IF_ERROR(database_.Commit([&] {
    return (epoch = Number("UPDATE run SET epoch = epoch + 1 RETURNING epoch")).status();
  }));
  // A machine that loses power may forget messages that a watcher has seen, so their numbers are
  // not used again.
  oldest_kept_ = last_sequence_ = *epoch << 32;
  return epoch;
}

absl::StatusOr<std::optional<Checkpoint>> RunDatabase::ReadCheckpoint() {
  std::optional<Checkpoint> checkpoint;
  const auto decode = [&](const Database::Row& row) -> absl::Status {
    if (Sha256(absl::Cord(row.Bytes(0))) != row.Bytes(1))
      return Damaged("its checkpoint does not match its checksum");
    TRIB_ASSIGN_OR_RETURN(checkpoint, Checkpoint::Decode(row.Bytes(0)));
    return absl::OkStatus();
  };
  TRIB_RETURN_IF_ERROR(
      database_.Query("SELECT checkpoint, sha256 FROM run WHERE sha256 NOT NULL", {}, decode));
  return checkpoint;
}

absl::StatusOr<std::vector<StoredClient>> RunDatabase::ReadClients() {
  std::vector<StoredClient> clients;
  TRIB_RETURN_IF_ERROR(database_.Query(
      "SELECT place, name, version, state, sha256 FROM clients ORDER BY place", {},
      [&](const auto& row) {
        const StoredClient& client = clients.emplace_back(row.Integer(0), std::string(row.Bytes(1)),
                                                          row.Integer(2), absl::Cord(row.Bytes(3)));
        if (Sha256(client.state) == row.Bytes(4)) return absl::OkStatus();
        return Damaged("the state of client " + client.name + " has changed");
      }));
  return clients;
}

absl::StatusOr<absl::Cord> RunDatabase::Lines() {
  absl::Cord lines;
  TRIB_RETURN_IF_ERROR(database_.Query("SELECT text FROM events WHERE kind = 1 ORDER BY sequence",
                                       {}, [&](const auto& row) {
                                         lines.Append(row.Bytes(0));
                                         lines.Append("\n");
                                         return absl::OkStatus();
                                       }));
  return lines;
}

absl::StatusOr<std::string> RunDatabase::LastLine() {
  std::string line;
  TRIB_RETURN_IF_ERROR(
      database_.Query("SELECT text FROM events WHERE kind = 1 ORDER BY sequence DESC LIMIT 1", {},
                      [&](const auto& row) {
                        line = row.Bytes(0);
                        return absl::OkStatus();
                      }));
  return line;
}

absl::Status RunDatabase::Commit(const Checkpoint& checkpoint,
                                 std::span<const StoredClient> clients,
                                 std::span<const RoundLine> lines, bool repeats_round) {
  return database_.Commit([&]() -> absl::Status {
    const std::string bytes = checkpoint.Encode();
    TRIB_RETURN_IF_ERROR(database_.Run("UPDATE run SET checkpoint = ?, sha256 = ?",
                                       {bytes, Sha256(absl::Cord(bytes))}));
    for (const StoredClient& client : clients) {
      TRIB_RETURN_IF_ERROR(database_.Run("REPLACE INTO clients VALUES (?, ?, ?, ?, ?)",
                                         {client.place, client.name, client.version,
                                          Sha256(client.state), std::string(client.state)}));
    }
    if (repeats_round)
      TRIB_RETURN_IF_ERROR(database_.Run("DELETE FROM events WHERE round = ?", {checkpoint.round}));
    for (const auto& [round, text] : lines) {
      TRIB_RETURN_IF_ERROR(
          database_.Run("INSERT INTO events VALUES (?, 1, ?, ?)", {++last_sequence_, round, text}));
    }
    return absl::OkStatus();
  });
}

absl::Status RunDatabase::AddMessage(JobEvent::Kind kind, std::string_view text) {
  message_bytes_ += std::ssize(text) + kBytesOfRow;
  if (message_bytes_ > kKeptMessageBytes) {
    message_bytes_ = 0;
    TRIB_RETURN_IF_ERROR(database_.Run("DELETE FROM events WHERE kind != 1 AND sequence <= ?",
                                       {std::exchange(oldest_kept_, last_sequence_)}));
  }
  return database_.Run("INSERT INTO events VALUES (?, ?, NULL, ?)",
                       {++last_sequence_, static_cast<int64_t>(kind), text});
}

absl::StatusOr<std::vector<JobEvent>> RunDatabase::EventsAfter(int64_t sequence) {
  std::vector<JobEvent> events;
  TRIB_RETURN_IF_ERROR(database_.Query(
      "SELECT sequence, kind, text FROM events WHERE sequence > ? ORDER BY sequence LIMIT 256",
      {sequence}, [&](const auto& row) {
        events.emplace_back(row.Integer(0), static_cast<JobEvent::Kind>(row.Integer(1)),
                            std::string(row.Bytes(2)));
        return absl::OkStatus();
      }));
  return events;
}

absl::StatusOr<int64_t> RunDatabase::LastSequence() {
  return Number("SELECT max(sequence) FROM events");
}

}  // namespace tributary
