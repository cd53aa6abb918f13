#ifndef TRIBUTARY_RUNTIME_STORE_RUN_FOLDER_H_
#define TRIBUTARY_RUNTIME_STORE_RUN_FOLDER_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/database.h"
#include "runtime/store/checkpoint.h"

namespace tributary {

struct StoredClient {
  int64_t place;
  std::string name;
  int64_t version;
  absl::Cord state;  // A safetensors file. Empty if a site has it.
};

struct JobEvent {
  // The numbers are stored, and are those of proto/jobs.proto.
  enum class Kind { kResult = 1, kPrint = 2, kNotice = 3 };

  int64_t sequence;
  Kind kind;
  std::string text;
};

// The folder that `--out` names, or that a server has for a job. A crash at any moment leaves one
// round whole in it: the last that Commit returned for, or the next. The caller keeps other
// processes out. Thread-safe.
class RunFolder {
 public:
  // To carry on the run that is there, if any. Refuses a damaged one.
  static absl::StatusOr<std::unique_ptr<RunFolder>> Open(const std::filesystem::path& path);
  // For a new run. What is there stays until the first commit, which sets it aside.
  static std::unique_ptr<RunFolder> Replace(const std::filesystem::path& path);

  // The states of one round, to start another run from.
  struct Snapshot {
    absl::Cord state;    // Empty if no round is committed, or the run is of a main.
    absl::Cord clients;  // As clients.safetensors. Empty if it has no client's state.
    bool has_state_at_sites = false;
  };
  // Changes nothing, so the folder may be read-only, or its run may be going on.
  static absl::StatusOr<Snapshot> TakeSnapshot(const std::filesystem::path& path);
  // Refuses a folder whose database is not a run's.
  static absl::Status CheckDatabase(const std::filesystem::path& path);

  // Starts a spell of work, and returns a number above that of every earlier one.
  absl::StatusOr<int64_t> Begin();

  std::optional<Checkpoint> checkpoint() const;
  // Both refuse what does not match its checksum.
  absl::StatusOr<absl::Cord> ReadState() const;
  absl::StatusOr<std::vector<StoredClient>> ReadClients() const;

  // `state` is that of checkpoint.state_sha256, and `clients` are those that have changed. `line`,
  // unless it is empty, is the round's result.
  absl::Status Commit(const Checkpoint& checkpoint, const absl::Cord& state,
                      std::span<const StoredClient> clients, const std::string& line);

  // Keeps what has changed about the membership until the next commit. That outlasts this process,
  // but perhaps not the machine.
  void NoteMembership(MembershipSnapshot membership);
  // Those that were noted or committed last, if any.
  std::optional<MembershipSnapshot> ReadMembership() const;

  // Only the latest 16 MB or more of these stay. Requires Open and Begin.
  absl::Status AddMessage(JobEvent::Kind kind, std::string_view text);
  // In order, and only the next few if there are many. Both require Open.
  absl::StatusOr<std::vector<JobEvent>> EventsAfter(int64_t sequence) const;
  absl::StatusOr<int64_t> LastSequence() const;

  // Those of the lines, the states and the sites that the last commit has, by name.
  absl::StatusOr<std::map<std::string, absl::Cord>> Files() const;
  // A commit that changes a client removes that file, and does not write it again.
  absl::Status WriteClientsFile() const;

 private:
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

  // These need the mutex.
  absl::Status Load();
  absl::Status ReadCheckpoint();
  // Nothing if the state does not match the checkpoint.
  absl::StatusOr<std::optional<Snapshot>> TrySnapshot();
  absl::Status FinishRename() const;
  absl::Status KeepIfBest(const absl::Cord& state) const;
  absl::Status Record(const Checkpoint& checkpoint, std::span<const StoredClient> clients,
                      const std::string& line, bool repeats_round);
  absl::StatusOr<absl::Cord> State() const;
  absl::StatusOr<std::vector<StoredClient>> Clients() const;
  absl::StatusOr<absl::Cord> Lines() const;
  absl::Status RewriteLines() const;
  absl::Status Damaged(const char* file, std::string_view fault) const;

  const std::filesystem::path path_;
  mutable absl::Mutex mutex_;
  mutable std::optional<Database> database_;  // Nothing while an earlier run is still there.
  std::optional<Checkpoint> checkpoint_;
  int64_t last_sequence_ = 0;
  // Messages since `oldest_kept_`, and their bytes. When those reach a limit, earlier ones go.
  int64_t oldest_kept_ = 0;
  int64_t message_bytes_ = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_STORE_RUN_FOLDER_H_
