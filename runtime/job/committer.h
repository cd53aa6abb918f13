#ifndef TRIBUTARY_RUNTIME_JOB_COMMITTER_H_
#define TRIBUTARY_RUNTIME_JOB_COMMITTER_H_

#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "runtime/store/run_folder.h"

namespace tributary {

// Commits a job's rounds to its folder, on a thread of its own, and shows each result once a crash
// cannot take it back. Rounds that end while the disk is busy share the next commit. Thread-safe.
class Committer {
 public:
  struct Round {
    // The hashes of the state and of the best state may still be missing.
    Checkpoint checkpoint;
    absl::Cord state;
    std::vector<StoredClient> clients;
    std::string line;  // It may be empty.
  };
  using Show = std::function<absl::Status(const std::string& line)>;

  // `folder` must outlive it. `show` may be null.
  Committer(RunFolder& folder, Show show);
  // Commits what it has been given.
  ~Committer();

  // Waits while the rounds before this one would otherwise take too much memory. Both return the
  // failure of any earlier commit, after which nothing more is committed.
  absl::Status Add(Round round);
  absl::Status AwaitAll();

  // Calls `show` once the results so far have been shown, and before any later one is. That may be
  // on the committer's thread, since a caller should not have to wait for the disk.
  void ShowInTurn(const std::function<void(const std::string&)>& show, const std::string& text);

 private:
  void Work();
  void ShowMessages() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Commit(std::vector<Round> rounds);

  RunFolder& folder_;
  const Show show_;
  std::string best_sha256_;  // Only its thread uses this.
  absl::Mutex mutex_;
  // Of these, only the last still has its state.
  std::vector<Round> waiting_ ABSL_GUARDED_BY(mutex_);
  // These come after all the rounds that are waiting.
  std::vector<std::function<void()>> messages_ ABSL_GUARDED_BY(mutex_);
  size_t message_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_writing_ ABSL_GUARDED_BY(mutex_) = false;
  int hurrying_ ABSL_GUARDED_BY(mutex_) = 0;  // The threads that wait for it.
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_{[this] { Work(); }};
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_COMMITTER_H_
