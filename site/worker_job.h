#ifndef TRIBUTARY_SITE_WORKER_JOB_H_
#define TRIBUTARY_SITE_WORKER_JOB_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "site/job_runner.h"

namespace tributary {

// Gives one job on one connection a thread and a queue of messages of its own, so that reading its
// data holds up neither the connection nor another job. Thread-safe.
class WorkerJob {
 public:
  // `workplace` must outlive it.
  WorkerJob(Workplace& workplace, std::shared_ptr<Outbox<v1::FromWorker>> outbox,
            Envelope<v1::ToWorker> opening);
  // Waits until it has ended.
  ~WorkerJob();

  // Both return at once.
  void Post(Envelope<v1::ToWorker> envelope);
  void Close();

  bool has_ended() const { return has_ended_; }
  // The largest payload that it takes.
  int64_t memory_limit() const { return memory_limit_; }

 private:
  void Serve(Workplace& workplace, const std::shared_ptr<Outbox<v1::FromWorker>>& outbox,
             Envelope<v1::ToWorker> opening);
  // Returns nothing if the job is closed, or if no message has come by `deadline`.
  std::optional<Envelope<v1::ToWorker>> Take(absl::Time deadline);

  absl::Mutex mutex_;
  std::deque<Envelope<v1::ToWorker>> envelopes_ ABSL_GUARDED_BY(mutex_);
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::atomic<bool> has_ended_ = false;
  std::atomic<int64_t> memory_limit_ = 0;
  std::jthread thread_;
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_WORKER_JOB_H_
