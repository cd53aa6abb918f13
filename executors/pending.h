#ifndef TRIBUTARY_EXECUTORS_PENDING_H_
#define TRIBUTARY_EXECUTORS_PENDING_H_

#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"

namespace tributary {

// A result that one thread sets and another waits for. Thread-safe.
template <typename T>
class Pending {
 public:
  // Only the first call counts.
  void Set(absl::StatusOr<T> result) {
    const absl::MutexLock lock(mutex_);
    if (!result_) result_ = std::move(result);
  }

  // Nothing until it is set.
  std::optional<absl::Status> status() {
    const absl::MutexLock lock(mutex_);
    return result_ ? std::optional(result_->status()) : std::nullopt;
  }

  // Nothing if it is not set within `limit`.
  std::optional<absl::StatusOr<T>> Take(absl::Duration limit) {
    const absl::MutexLock lock(mutex_);
    const auto is_set = [this] { return result_.has_value(); };
    mutex_.AwaitWithTimeout(absl::Condition(&is_set), limit);
    return std::move(result_);
  }

 private:
  absl::Mutex mutex_;
  std::optional<absl::StatusOr<T>> result_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_PENDING_H_
