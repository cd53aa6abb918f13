#ifndef TRIBUTARY_SITE_WORKER_JOB_H_
#define TRIBUTARY_SITE_WORKER_JOB_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "base/core_turns.h"
#include "proto/worker.pb.h"
#include "site/site_folder.h"
#include "site/worker.h"
#include "transport/link.h"

namespace tributary {

// What the jobs of a worker share.
struct Workplace {
  const WorkerOptions& options;
  CoreTurns cores;
  std::unique_ptr<SiteFolder> site;  // Null in a pool.
};

// One job on one connection. It has threads of its own, so reading its data holds up neither the
// connection nor another job. It trusts nothing that the server says. Thread-safe.
class WorkerJob {
 public:
  // `workplace` must outlive it.
  WorkerJob(Workplace& workplace, std::shared_ptr<Outbox<v1::FromWorker>> outbox,
            Envelope<v1::ToWorker> opening);
  // Waits until it has ended.
  ~WorkerJob();

  // Neither waits.
  void Post(Envelope<v1::ToWorker> envelope);
  void Close();

  bool has_ended() const { return has_ended_; }
  // The largest payload that it takes.
  int64_t memory_limit() const { return memory_limit_; }

 private:
  class Running;

  void Serve(Workplace& workplace, const std::shared_ptr<Outbox<v1::FromWorker>>& outbox,
             Envelope<v1::ToWorker> opening);

  absl::Mutex mutex_;
  std::deque<Envelope<v1::ToWorker>> envelopes_ ABSL_GUARDED_BY(mutex_);
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::atomic<bool> has_ended_ = false;
  std::atomic<int64_t> memory_limit_ = 0;
  std::jthread thread_;
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_WORKER_JOB_H_
