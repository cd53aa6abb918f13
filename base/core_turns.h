#ifndef TRIBUTARY_BASE_CORE_TURNS_H_
#define TRIBUTARY_BASE_CORE_TURNS_H_

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace tributary {

// Lets many threads share a few cores, first come first served. Each job on a worker can then have
// threads of its own, so that no job waits for another's long subround, while the worker still uses
// only the cores that it was given. Thread-safe.
class CoreTurns {
 public:
  // Waits for a core, and holds it until destroyed. A thread that holds a turn must not wait for
  // any other thread.
  class Turn {
   public:
    // Does nothing if `turns` is null.
    explicit Turn(CoreTurns* turns);
    Turn(const Turn&) = delete;
    ~Turn();

    // Gives up the core and queues for it again, if this thread has used its time slice and others
    // are waiting. Otherwise the call is cheap.
    void Offer() {
      if (turns_ != nullptr && turns_->is_wanted()) GiveWay();
    }

   private:
    void GiveWay();

    CoreTurns* const turns_;
    absl::Time start_;
  };

  explicit CoreTurns(int cores) : admitted_(cores) {}

  // Holds a core during `work` if one is free now, and otherwise does nothing. `work` should end
  // once is_wanted().
  void IfFree(absl::FunctionRef<void()> work);
  bool is_wanted() const { return waiting_.load(std::memory_order_relaxed) > 0; }

 private:
  void Take();
  void Give();

  absl::Mutex mutex_;
  // A thread runs once its ticket is below `admitted_`.
  int64_t tickets_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t admitted_ ABSL_GUARDED_BY(mutex_);
  std::atomic<int> waiting_ = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_BASE_CORE_TURNS_H_
