#ifndef TRIBUTARY_BASE_THREAD_POOL_H_
#define TRIBUTARY_BASE_THREAD_POOL_H_

#include <atomic>
#include <deque>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/any_invocable.h"
#include "absl/synchronization/mutex.h"
#include "base/core_turns.h"
#include "base/tile_board.h"

namespace tributary {

// Counts the cores that this process may use: its affinity mask, capped by its cgroup's quota.
int AllowedCores();

// A fixed set of threads that start tasks in the order given. Those without a task help with the
// tiles of base/tiles.h. Thread-safe.
class ThreadPool {
 public:
  using Task = absl::AnyInvocable<void()>;

  // Lets a higher layer pass its thread-local state along with every task of every pool. `wrap`
  // runs on the thread that schedules the task. A process has one Carrier, with static storage.
  struct Carrier {
    explicit Carrier(Task (*wrap)(Task)) noexcept;
  };

  // While it lives, the pool helps with the tiles of the thread that made it, which takes the place
  // of one of the pool's own. It does nothing if `pool` is null.
  class Guest {
   public:
    explicit Guest(ThreadPool* pool);
    Guest(const Guest&) = delete;
    ~Guest();

   private:
    ThreadPool* const pool_before_;
  };

  // A thread helps with tiles only while one of `cores` is free, if they are given.
  explicit ThreadPool(int threads, CoreTurns* cores = nullptr);
  // Waits until every scheduled task has finished.
  ~ThreadPool();

  int size() const { return static_cast<int>(threads_.size()); }

  void Schedule(Task task);

  // Whether some thread is idle. The answer is only a hint, but is cheap enough for an inner loop.
  bool HasIdleThread() const { return idle_.load(std::memory_order_relaxed) > 0; }
  // Schedules `task` only if it can start at once, so a task may wait for it without deadlock.
  bool TrySchedule(Task task);

 private:
  friend void ForEachTile(int count, absl::FunctionRef<void(int)> run);
  friend int ThreadsForTiles();

  void Work(int seat);
  void Push(Task task) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Invite(int helpers);
  void Help(int seat);

  CoreTurns* const cores_;
  TileBoard board_;
  absl::Mutex mutex_;
  absl::CondVar wake_;
  std::deque<Task> queue_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  // The number of threads minus the number of unfinished tasks. It is written under mutex_.
  std::atomic<int> idle_;
  std::atomic<int> queued_ = 0;  // The size of queue_.
  int invitations_ ABSL_GUARDED_BY(mutex_) = 0;
  std::atomic<int> helping_ = 0;  // The invitations, and the threads that have taken one.
  std::vector<std::jthread> threads_;
};

}  // namespace tributary

#endif  // TRIBUTARY_BASE_THREAD_POOL_H_
