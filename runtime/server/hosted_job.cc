#include "runtime/server/hosted_job.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/error.h"
#include "base/metrics.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "transport/messages.h"

namespace tributary {
namespace {

constexpr metrics::Metric kRoundSeconds{"round_seconds",
                                        "Time from one result of a job to its next"};
constexpr metrics::Metric kEnded{"jobs_ended_total", "Jobs that have ended, by status"};

}  // namespace

HostedJob::HostedJob(JobStore& store, v1::JobInfo info)
    : store_(store),
      id_(info.id()),
      analyst_(info.analyst()),
      log_(Log().With("job", id_)),
      info_(std::move(info)) {}

v1::JobInfo HostedJob::info() const {
  const absl::MutexLock lock(mutex_);
  return info_;
}

absl::StatusOr<std::shared_ptr<RunFolder>> HostedJob::Folder() {
  const absl::MutexLock lock(opening_);
  if (std::shared_ptr<RunFolder> open = folder_.lock()) return open;
  absl::StatusOr<std::shared_ptr<RunFolder>> opened = RunFolder::Open(store_.FolderOf(id_));
  if (!opened.ok()) return Failed(opened.status().message());
  folder_ = *opened;
  return opened;
}

int64_t HostedJob::changes() const {
  const absl::MutexLock lock(mutex_);
  return changes_;
}

void HostedJob::AwaitChangeSince(int64_t changes, absl::Duration limit) const {
  const auto has_changed = [&] { return changes_ != changes; };
  const absl::MutexLock lock(mutex_);
  mutex_.AwaitWithTimeout(absl::Condition(&has_changed), limit);
}

void HostedJob::SetInfo(v1::JobInfo info) {
  const absl::MutexLock lock(mutex_);
  info_ = std::move(info);
  ++changes_;
}

void HostedJob::Announce(const std::string& notice) {
  const auto folder = Folder();
  if (folder.ok() && (*folder)->Begin().ok()) Record(**folder, JobEvent::Kind::kNotice, notice);
}

// A disk that cannot take a message fails the next commit, which says so.
void HostedJob::Record(RunFolder& folder, JobEvent::Kind kind, const std::string& text) {
  folder.AddMessage(kind, text).IgnoreError();
  const absl::MutexLock lock(mutex_);
  ++changes_;
  if (kind != JobEvent::Kind::kNotice) return;
  info_.set_notice(text);
  log_.With("round", info_.round() + 1).Info(text);
}

void HostedJob::NoteProgress(const RunFolder& folder) {
  const std::optional<Checkpoint> checkpoint = folder.checkpoint();
  const absl::MutexLock lock(mutex_);
  ++changes_;
  info_.clear_notice();
  if (checkpoint) info_.set_round(checkpoint->round);
}

JobEvents HostedJob::EventsInto(RunFolder& folder) {
  const auto record = [this, &folder](JobEvent::Kind kind) {
    return [this, &folder, kind](const std::string& text) { Record(folder, kind, text); };
  };
  return {.result =
              [this, &folder, last = absl::Now(),
               round = info().round()](const std::string& /*line*/) mutable {
                NoteProgress(folder);
                const absl::Time before = std::exchange(last, absl::Now());
                metrics::ObserveSeconds(kRoundSeconds, absl::ToDoubleSeconds(last - before));
                // Several rounds may share a commit.
                round = std::min<decltype(round)>(round + 1, info().round());
                log_.With("round", round).Info("committed");
                return absl::OkStatus();
              },
          .print = record(JobEvent::Kind::kPrint),
          .notice = record(JobEvent::Kind::kNotice)};
}

absl::Status HostedJob::Run(std::unique_ptr<Fleet> fleet, int64_t memory,
                            const std::atomic<bool>& pausing) {
  TRIB_ASSIGN_OR_RETURN(const std::shared_ptr<RunFolder> folder, Folder());
  NoteProgress(*folder);
  // Tools such as top then tell this thread, which merges, from those that move bytes.
  pthread_setname_np(pthread_self(), "job");
  // One job's failure to allocate must not end the others.
  absl::Status outcome;
  TRIB_RETURN_IF_ERROR(Catch(kFailed, [&] {
    const auto budget =
        std::make_shared<MemoryBudget>(memory, "the server's " + Option("job_memory"));
    outcome = RunSession(std::move(fleet),
                         {folder.get(), &interrupted_, &pausing, budget, id_, analyst_});
  }));
  return outcome;
}

absl::Status HostedJob::RunSession(std::unique_ptr<Fleet> fleet, const SessionHost& host) {
  // The submission's bytes are freed before the job starts.
  const auto read = [this]() -> absl::StatusOr<JobSpec> {
    TRIB_ASSIGN_OR_RETURN(const Submission submission, store_.ReadRequest(id_));
    return DecodeJob(submission);
  };
  TRIB_ASSIGN_OR_RETURN(JobSpec spec, read());
  spec.executable->program().SetAssetFolder(store_.AssetFolderOf(id_));
  log_.Info("running program ", info().digest());
  TRIB_ASSIGN_OR_RETURN(
      const std::unique_ptr<Session> session,
      Session::Create(std::move(spec), std::move(fleet), EventsInto(*host.folder), host));
  return session->Run();
}

void HostedJob::Cancel(const absl::Status& outcome) {
  const absl::MutexLock lock(mutex_);
  cancellation_.Update(outcome);
  Interrupt();
}

absl::Status HostedJob::cancellation() const {
  const absl::MutexLock lock(mutex_);
  return cancellation_;
}

void HostedJob::End(absl::Status outcome) {
  if (absl::IsCancelled(outcome) && is_cancelled()) outcome = cancellation();
  v1::JobInfo ended = info();
  ended.clear_notice();
  if (outcome.ok() || absl::IsCancelled(outcome)) {
    ended.set_status(outcome.ok() ? v1::JobInfo::DONE : v1::JobInfo::CANCELLED);
    log_.Info(outcome.ok() ? "done" : "cancelled");
  } else {
    ended.set_status(v1::JobInfo::FAILED);
    ToProto(outcome, *ended.mutable_failure());
    log_.Warning("failed: ", outcome.message());
  }
  metrics::Count(kEnded, 1, {{"status", NameOf(ended.status())}});
  if (const absl::Status stored = store_.Update(ended); !stored.ok()) {
    log_.Warning("a restart will run it again: ", stored.message());
  } else {
    std::error_code ignored;
    std::filesystem::remove_all(store_.AssetFolderOf(id_), ignored);
  }
  {
    const absl::MutexLock lock(mutex_);
    cancellation_ = absl::OkStatus();
    interrupted_ = false;
  }
  SetInfo(std::move(ended));
}

}  // namespace tributary
