#ifndef TRIBUTARY_RUNTIME_SERVER_HOSTED_JOB_H_
#define TRIBUTARY_RUNTIME_SERVER_HOSTED_JOB_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/log.h"
#include "runtime/schedule/fleet.h"
#include "runtime/server/job_store.h"
#include "runtime/session.h"
#include "runtime/store/run_folder.h"

namespace tributary {

inline bool HasEnded(const v1::JobInfo& job) {
  return job.status() != v1::JobInfo::QUEUED && job.status() != v1::JobInfo::RUNNING;
}

// One of a server's jobs, for the thread that runs it and those that watch it. Thread-safe.
class HostedJob {
 public:
  // `store` must outlive it.
  HostedJob(JobStore& store, v1::JobInfo info);

  const std::string& id() const { return id_; }
  const std::string& analyst() const { return analyst_; }
  v1::JobInfo info() const;
  const Log& log() const { return log_; }

  // It is open only while someone holds it, so jobs that have ended take no file descriptors.
  absl::StatusOr<std::shared_ptr<RunFolder>> Folder();

  // A number that rises with each event and each change of status.
  int64_t changes() const;
  void AwaitChangeSince(int64_t changes, absl::Duration limit) const;

  // Changes what is in memory only.
  void SetInfo(v1::JobInfo info);
  // Tells a watcher why it has not started.
  void Announce(const std::string& notice);

  // Carries it on from its checkpoint until it ends, or until `pausing` and its round's end.
  absl::Status Run(std::unique_ptr<Fleet> fleet, int64_t memory, const std::atomic<bool>& pausing);
  // Makes Run return soon.
  void Interrupt() { interrupted_ = true; }
  // The same, and for good. If that is why Run returns, the job ends with `outcome`, which is not
  // OK.
  void Cancel(const absl::Status& outcome);
  bool is_cancelled() const { return !cancellation().ok(); }
  // Records how it ended: OK, kCancelled or a failure.
  void End(absl::Status outcome);

 private:
  absl::Status cancellation() const;
  absl::Status RunSession(std::unique_ptr<Fleet> fleet, const SessionHost& host);
  JobEvents EventsInto(RunFolder& folder);
  void Record(RunFolder& folder, JobEvent::Kind kind, const std::string& text);
  void NoteProgress(const RunFolder& folder);

  JobStore& store_;
  const std::string id_;
  const std::string analyst_;
  const Log log_;
  std::atomic<bool> interrupted_ = false;
  absl::Mutex opening_;
  std::weak_ptr<RunFolder> folder_ ABSL_GUARDED_BY(opening_);
  mutable absl::Mutex mutex_;
  v1::JobInfo info_ ABSL_GUARDED_BY(mutex_);
  absl::Status cancellation_ ABSL_GUARDED_BY(mutex_);  // It is OK until Cancel is called.
  int64_t changes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SERVER_HOSTED_JOB_H_
