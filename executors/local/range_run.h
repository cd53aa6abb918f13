#ifndef TRIBUTARY_EXECUTORS_LOCAL_RANGE_RUN_H_
#define TRIBUTARY_EXECUTORS_LOCAL_RANGE_RUN_H_

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/thread_pool.h"
#include "executors/executor.h"
#include "executors/merge_tree.h"

namespace tributary {

// Runs the subrounds of one RangeRequest, a few at a time and in order, and merges their results as
// they come. Its tasks keep it alive. Thread-safe.
class RangeRun : public std::enable_shared_from_this<RangeRun> {
 public:
  struct Work {
    int first;  // The slice of the first subround.
    int subrounds;
    int slices;  // Of the whole stage.
    int threads;
    // The least time that giving up subrounds must save, since more partials then have to travel.
    absl::Duration least_saving;
    // Runs a subround, counted from 0.
    std::function<absl::StatusOr<SubroundResult>(int)> run;
    // Merges two partials, of which the right one starts with this slice.
    std::function<absl::StatusOr<Value>(Value, Value, int64_t)> merge;
    std::function<void(std::vector<ThreadPool::Task>)> launch;
  };

  struct Observers {
    // It is called now and then, and before `done` whenever subrounds are given up. It may be null.
    std::function<void(AnyFuture::Progress)> progress;
    // If several subrounds fail, it gets the failure of the first.
    std::function<void(absl::StatusOr<RangeResult>)> done;
  };

  RangeRun(Work work, Observers observers);

  // Returns the first tasks, which the caller has to launch. Call it once.
  std::vector<ThreadPool::Task> Begin();
  // Gives up about half of the subrounds that have not started, if that is worth it.
  void Shorten();

 private:
  std::vector<ThreadPool::Task> TakeTasks() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Run(int index);
  void MergeWhatIsReady();
  absl::Status Add(int index, SubroundResult result, bool is_last);
  void Report() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Work work_;
  const Observers observers_;
  const absl::Time start_;
  // Only the thread that has set `is_merging_` uses it.
  MergeTree<SubroundResult> tree_;

  absl::Mutex mutex_;
  std::vector<std::optional<absl::StatusOr<SubroundResult>>> results_ ABSL_GUARDED_BY(mutex_);
  // These count subrounds. `end_` leaves out those that have been given up.
  int end_ ABSL_GUARDED_BY(mutex_);
  int started_ ABSL_GUARDED_BY(mutex_) = 0;
  int finished_ ABSL_GUARDED_BY(mutex_) = 0;
  int merged_ ABSL_GUARDED_BY(mutex_) = 0;
  // It stays set once the range is done.
  bool is_merging_ ABSL_GUARDED_BY(mutex_) = false;
  bool has_failed_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Time last_report_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_RANGE_RUN_H_
