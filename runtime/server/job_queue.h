#ifndef TRIBUTARY_RUNTIME_SERVER_JOB_QUEUE_H_
#define TRIBUTARY_RUNTIME_SERVER_JOB_QUEUE_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "runtime/server/hosted_job.h"
#include "runtime/server/job_store.h"
#include "runtime/server/server.h"
#include "transport/asset_cache.h"

namespace tributary {

struct Requester {
  std::string name;  // Empty if connections are plain text.
  bool sees_all;
  std::string certificate;  // Its serial number, if there is one.
};

// All of a server's jobs, and the threads that run them. When a thread is free, the analyst with
// the fewest jobs running gets it for their oldest. Thread-safe.
class JobQueue {
 public:
  // Jobs that had not ended when the last server stopped are queued again.
  static absl::StatusOr<std::unique_ptr<JobQueue>> Open(const std::filesystem::path& state,
                                                        const JobLimits& limits);
  ~JobQueue() { Stop(absl::ZeroDuration()); }

  // Once only. `workers` must last until Stop.
  void Start(const WorkerRegistry& workers);
  // Lets running jobs finish their rounds for up to `patience`. A later server resumes them all.
  void Stop(absl::Duration patience);

  // Turns down a request before its payload is read, if that or the queue is too large.
  absl::Status CheckRoom(const Requester& caller, const v1::SubmitRequest& request);
  absl::StatusOr<v1::SubmitResponse> Submit(const Requester& caller, const Submission& submission);

  AssetCache AssetsOf(const Requester& caller) const {
    return {store_->AssetFolder(), limits_.asset_cache, caller.name};
  }

  // kNotFound alike for a job that is not there and for another's.
  absl::StatusOr<std::shared_ptr<HostedJob>> Find(const Requester& caller,
                                                  const std::string& id) const;
  // The oldest first.
  std::vector<v1::JobInfo> List(const Requester& caller) const;
  // The job ends soon, unless it has already.
  void Cancel(const std::shared_ptr<HostedJob>& job);
  absl::Status Delete(const std::shared_ptr<HostedJob>& job);

  // Records that the certificates with these serial numbers are revoked, and fails the jobs that
  // were submitted or last resumed with one of them. The jobs end even if the record cannot be
  // written.
  absl::Status Revoke(const std::set<std::string>& certificates);
  // The serial numbers that this server, or an earlier one with the same state, was told of.
  std::set<std::string> revoked() const;

 private:
  using Jobs = std::vector<std::shared_ptr<HostedJob>>;

  JobQueue(std::unique_ptr<JobStore> store, const JobLimits& limits)
      : store_(std::move(store)), limits_(limits) {}

  absl::StatusOr<v1::SubmitResponse> Repeat(const Requester& caller, const Receipt& receipt,
                                            const RequestFile& request) const;
  absl::StatusOr<std::shared_ptr<HostedJob>> JobFor(const Requester& caller,
                                                    const std::string& resume,
                                                    const JobSpec& spec) const;
  void Enqueue(const std::shared_ptr<HostedJob>& job);
  void EndEarly(const std::shared_ptr<HostedJob>& job, const absl::Status& outcome)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(admission_);
  // Null once the server is stopping.
  std::shared_ptr<HostedJob> TakeNext();
  void Work(const WorkerRegistry& workers);
  void Publish() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::unique_ptr<JobStore> store_;
  const JobLimits limits_;
  std::atomic<bool> stopping_ = false;
  // Held while a job is added, resumed or deleted, which may wait long for the disk.
  mutable absl::Mutex admission_ ABSL_ACQUIRED_BEFORE(mutex_);
  std::set<std::string> revoked_ ABSL_GUARDED_BY(admission_);
  mutable absl::Mutex mutex_;
  Jobs all_ ABSL_GUARDED_BY(mutex_);
  Jobs queued_ ABSL_GUARDED_BY(mutex_);
  Jobs running_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::jthread> runners_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SERVER_JOB_QUEUE_H_
