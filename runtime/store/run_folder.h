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
#include "runtime/store/run_database.h"

namespace tributary {

// The folder in which a run keeps its checkpoint and its results. A crash at any moment leaves one
// round whole in it: the last that Commit returned for, or the next. The caller keeps other
// processes out. Thread-safe.
class RunFolder {
 public:
  // Opens the folder to carry on the run that is there, if any. It refuses a damaged run.
  static absl::StatusOr<std::unique_ptr<RunFolder>> Open(const std::filesystem::path& path);
  // Opens it for a new run. What is there stays until the first commit, which sets it aside.
  static std::unique_ptr<RunFolder> Replace(const std::filesystem::path& path);

  // Starts an epoch, which lasts until the process stops working on the run. It returns a number
  // above that of every earlier epoch.
  absl::StatusOr<int64_t> Begin();

  std::optional<Checkpoint> checkpoint() const;
  // These refuse what does not match its checksum.
  absl::StatusOr<absl::Cord> ReadState() const;
  absl::StatusOr<absl::Cord> ReadEarlierState(int64_t round) const;
  absl::StatusOr<std::vector<StoredClient>> ReadClients() const;
  // The line of the last round that has one, or an empty text.
  absl::StatusOr<std::string> LastLine() const;

  // `state` is that of checkpoint.state_sha256, and `clients` are those that have changed. `lines`
  // are the results since the last commit. Each of the checkpoint's earlier states must be one
  // of the last commit's, or that commit's own state. Their hashes are filled in.
  absl::Status Commit(Checkpoint checkpoint, const absl::Cord& state,
                      std::span<const StoredClient> clients, std::span<const RoundLine> lines);

  // Keeps what has changed about the membership until the next commit. That outlasts this process,
  // but perhaps not the machine.
  void NoteMembership(MembershipSnapshot membership);
  // Returns the membership that was noted or committed last, if any.
  std::optional<MembershipSnapshot> ReadMembership() const;

  // These are as in RunDatabase. They require Open, and AddMessage also requires Begin.
  absl::Status AddMessage(JobEvent::Kind kind, std::string_view text);
  absl::StatusOr<std::vector<JobEvent>> EventsAfter(int64_t sequence) const;
  absl::StatusOr<int64_t> LastSequence() const;

  // Returns the files of the last commit by name: its lines, states and sites. Requires Open.
  absl::StatusOr<std::map<std::string, absl::Cord>> Files() const;
  // Writes clients.safetensors. A commit that changes a client only removes that file, since
  // writing all clients would slow each round.
  absl::Status WriteClientsFile() const;

 private:
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

  // These need the mutex.
  absl::Status Load();
  absl::Status FinishRename() const;
  absl::Status KeepIfBest(const absl::Cord& state) const;
  absl::Status KeepEarlierStates(Checkpoint& next) const;
  void DropEarlierStates(const Checkpoint& last) const;
  absl::StatusOr<absl::Cord> State() const;
  absl::Status RewriteLines() const;

  const std::filesystem::path path_;
  mutable absl::Mutex mutex_;
  // There is none while an earlier run is still in the folder.
  mutable std::optional<RunDatabase> database_;
  std::optional<Checkpoint> checkpoint_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_STORE_RUN_FOLDER_H_
