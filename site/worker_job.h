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

  // Neither waits for any work. While the job's thread is idle, Post itself handles a message that
  // takes no time, which saves waking that thread.
  void Post(Envelope<v1::ToWorker> envelope);
  void Close();

  bool has_ended() const { return has_ended_; }
  // What the payload of `message`, which is for this job, may take.
  Allowance Allow(const v1::ToWorker& message) const;

 private:
  void Serve(Workplace& workplace, const std::shared_ptr<Outbox<v1::FromWorker>>& outbox,
             Envelope<v1::ToWorker> opening);
  // Returns nothing if the job is closed, or if no message has come by `deadline`.
  std::optional<Envelope<v1::ToWorker>> Take(absl::Time deadline, JobRunner* lent = nullptr);

  mutable absl::Mutex mutex_;
  std::shared_ptr<MemoryBudget> memory_ ABSL_GUARDED_BY(mutex_);  // Null until it is open.
  std::deque<Envelope<v1::ToWorker>> envelopes_ ABSL_GUARDED_BY(mutex_);
  // It is set while the job's thread waits, if others may use the runner meanwhile.
  JobRunner* idle_runner_ ABSL_GUARDED_BY(mutex_) = nullptr;
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::atomic<bool> has_ended_ = false;
  std::jthread thread_;
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_WORKER_JOB_H_
