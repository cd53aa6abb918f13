#ifndef TRIBUTARY_BASE_ORDERED_FOLD_H_
#define TRIBUTARY_BASE_ORDERED_FOLD_H_

#include <cstdint>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/thread_pool.h"

namespace tributary {
namespace internal {

template <typename Produce, typename Consume>
class ParallelFold {
 public:
  ParallelFold(ThreadPool& pool, int64_t begin, int64_t end, Produce& produce, Consume& consume)
      : pool_(pool),
        end_(end),
        produce_(produce),
        consume_(consume),
        window_(2 * pool.size()),
        started_(begin),
        consumed_(begin) {}

  void Run() {
    const absl::MutexLock lock(mutex_);
    Work();
    while (helpers_ > 0) changed_.Wait(&mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct Slot {
    std::optional<std::invoke_result_t<Produce, int64_t>> item;
    std::exception_ptr failure;
    bool ready = false;
  };

  void Work() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    while (started_ < end_ && !failure_) {
      if (started_ - consumed_ >= std::ssize(window_)) {
        changed_.Wait(&mutex_);
        continue;
      }
      const int64_t index = started_++;
      Recruit();
      Slot& slot = window_[index % window_.size()];
      slot.failure = Unlocked([&] { slot.item.emplace(produce_(index)); });
      slot.ready = true;
      if (index == consumed_) Drain();
    }
  }

  void Recruit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (started_ == end_ || !pool_.HasIdleThread()) return;
    helpers_ += pool_.TrySchedule([this] {
      const absl::MutexLock lock(mutex_);
      Work();
      --helpers_;
      changed_.SignalAll();
    });
  }

  // Only the thread that finished the oldest item gets here, so one thread consumes at a time.
  void Drain() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    while (!failure_) {
      Slot& slot = window_[consumed_ % window_.size()];
      if (!slot.ready) return;
      const int64_t index = consumed_;
      failure_ =
          slot.failure ? slot.failure : Unlocked([&] { consume_(index, *std::move(slot.item)); });
      slot = {};
      ++consumed_;
      changed_.SignalAll();
    }
  }

  template <typename Function>
  std::exception_ptr Unlocked(const Function& function) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::exception_ptr failure;
    mutex_.unlock();
    try {
      function();
    } catch (...) {
      failure = std::current_exception();
    }
    mutex_.lock();
    return failure;
  }

  ThreadPool& pool_;
  const int64_t end_;
  Produce& produce_;
  Consume& consume_;

  absl::Mutex mutex_;
  absl::CondVar changed_;
  std::vector<Slot> window_;
  int64_t started_ ABSL_GUARDED_BY(mutex_);
  int64_t consumed_ ABSL_GUARDED_BY(mutex_);
  int helpers_ ABSL_GUARDED_BY(mutex_) = 0;
  std::exception_ptr failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace internal

// Calls `consume(i, produce(i))` for each i below `count`. Items are produced on the caller's
// thread and on any that `pool` has idle, and consumed one at a time in index order, so the result
// does not depend on the threads. At most two items a thread exist at once. If several items
// throw, the one with the lowest index is rethrown.
template <typename Produce, typename Consume>
void OrderedFold(ThreadPool& pool, int64_t count, Produce produce, Consume consume) {
  for (int64_t i = 0; i < count; ++i) {
    if (i + 1 < count && pool.HasIdleThread()) {
      return internal::ParallelFold<Produce, Consume>(pool, i, count, produce, consume).Run();
    }
    consume(i, produce(i));
  }
}

}  // namespace tributary

#endif  // TRIBUTARY_BASE_ORDERED_FOLD_H_
