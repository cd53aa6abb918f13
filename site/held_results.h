#ifndef TRIBUTARY_SITE_HELD_RESULTS_H_
#define TRIBUTARY_SITE_HELD_RESULTS_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "proto/worker.pb.h"
#include "transport/link.h"

namespace tributary {

// The replies to one invocation's requests on a worker. Each is sent once it is both computed and
// pulled. Thread-safe.
class HeldResults {
 public:
  explicit HeldResults(std::shared_ptr<Outbox<v1::FromWorker>> outbox)
      : outbox_(std::move(outbox)) {}

  void Put(Envelope<v1::FromWorker> result) {
    const absl::MutexLock lock(mutex_);
    const uint64_t request = result.message.reply().request();
    Held& held = held_[request];
    if (!held.is_pulled) {
      v1::FromWorker notice;
      notice.set_job(result.message.job());
      notice.set_computed(request);
      outbox_->Send(std::move(notice));
    }
    held.result = std::move(result);
    SendIfDue(request);
  }

  void Pull(uint64_t request) {
    const absl::MutexLock lock(mutex_);
    held_[request].is_pulled = true;
    SendIfDue(request);
  }

  // How many requests have been started and have no reply yet.
  std::atomic<int> running = 0;
  // Why those are being stopped, if they are.
  std::atomic<bool> is_abandoned = false;
  std::atomic<bool> is_overdue = false;

 private:
  struct Held {
    std::optional<Envelope<v1::FromWorker>> result;
    bool is_pulled = false;
  };

  void SendIfDue(uint64_t request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Held& held = held_[request];
    if (!held.result || !held.is_pulled) return;
    outbox_->Send(std::move(held.result->message), std::move(held.result->payload));
    held_.erase(request);
  }

  const std::shared_ptr<Outbox<v1::FromWorker>> outbox_;
  absl::Mutex mutex_;
  std::map<uint64_t, Held> held_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_HELD_RESULTS_H_
