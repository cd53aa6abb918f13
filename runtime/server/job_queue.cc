#include "runtime/server/job_queue.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/byte_count.h"
#include "base/error.h"
#include "base/metrics.h"
#include "base/options.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "runtime/job/checks.h"
#include "runtime/remote/worker_fleet.h"
#include "runtime/server/asset_upload.h"

namespace tributary {
namespace {

constexpr metrics::Metric kJobs{"jobs", "Jobs that have not ended, by status"};
constexpr size_t kMaxRequestIdBytes = 200;

bool CanSee(const Requester& caller, const HostedJob& job) {
  return caller.sees_all || caller.name == job.analyst();
}

int64_t CountOf(const std::string& analyst, const std::vector<std::shared_ptr<HostedJob>>& jobs) {
  return std::ranges::count(jobs, analyst, &HostedJob::analyst);
}

v1::SubmitResponse Response(const HostedJob& job, int64_t after) {
  v1::SubmitResponse response;
  *response.mutable_job() = job.info();
  response.set_after(after);
  return response;
}

// Names one of the options that may change when a job that has ended is resumed, if any differs.
std::string ChangedOption(const JobOptions& before, const JobOptions& now) {
  if (before.rounds != now.rounds) return Option("rounds");
  if (before.min_clients != now.min_clients) return Option("min_clients");
  if (before.min_sites != now.min_sites) return "its quorum of sites";
  if (before.round_timeout != now.round_timeout) return Option("round_timeout");
  if (before.wait != now.wait) return Option("wait");
  if (before.eval_every != now.eval_every) return Option("eval_every");
  if (before.epsilon != now.epsilon) return Option("epsilon");
  if (before.delta != now.delta) return Option("delta");
  return before.patience != now.patience ? Option("patience") : "";
}

// Returns the number of the job's last event.
absl::StatusOr<int64_t> CheckResumable(HostedJob& job, const JobSpec& spec) {
  if (job.info().digest() != Digest(spec.executable->program()))
    return Refused("cannot resume: the program is not what job ", job.id(), " started with");
  TRIB_ASSIGN_OR_RETURN(const std::shared_ptr<RunFolder> folder, job.Folder());
  if (const std::optional<Checkpoint> last = folder->checkpoint())
    TRIB_RETURN_IF_ERROR(last->CheckResumableBy(spec));
  return folder->LastSequence();
}

}  // namespace

absl::StatusOr<std::unique_ptr<JobQueue>> JobQueue::Open(const std::filesystem::path& state,
                                                         const JobLimits& limits) {
  TRIB_ASSIGN_OR_RETURN(std::unique_ptr<JobStore> store, JobStore::Open(state));
  TRIB_ASSIGN_OR_RETURN(std::vector<v1::JobInfo> stored, store->Jobs());
  std::unique_ptr<JobQueue> queue(new JobQueue(std::move(store), limits));
  const absl::MutexLock admission(queue->admission_);
  TRIB_ASSIGN_OR_RETURN(queue->revoked_, queue->store_->Revocations());
  const absl::MutexLock lock(queue->mutex_);
  for (v1::JobInfo& info : stored) {
    const auto job = std::make_shared<HostedJob>(*queue->store_, std::move(info));
    queue->all_.push_back(job);
    if (!HasEnded(job->info())) queue->queued_.push_back(job);
  }
  queue->Publish();
  return queue;
}

void JobQueue::Start(const WorkerRegistry& workers) {
  for (int i = 0; i < limits_.running; ++i)
    runners_.emplace_back([this, &workers] { Work(workers); });
}

void JobQueue::Stop(absl::Duration patience) {
  {
    const auto is_idle = [this] { return running_.empty(); };
    const absl::MutexLock lock(mutex_);
    stopping_ = true;
    mutex_.AwaitWithTimeout(absl::Condition(&is_idle), patience);
    for (const auto& job : running_) job->Interrupt();
  }
  runners_.clear();
}

void JobQueue::Publish() const {
  metrics::Set(kJobs, static_cast<double>(queued_.size()), {{"status", "queued"}});
  metrics::Set(kJobs, static_cast<double>(running_.size()), {{"status", "running"}});
}

absl::Status JobQueue::CheckRoom(const Requester& caller, const v1::SubmitRequest& request) {
  if (request.request_id().size() > kMaxRequestIdBytes)
    return Refused("a request id has up to ", kMaxRequestIdBytes, " bytes");
  if (std::cmp_greater(request.payload_bytes(), limits_.memory)) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the job's data and first state are above the server's ", Option("job_memory"),
                     " of ", FormatBytes(limits_.memory)));
  }
  TRIB_ASSIGN_OR_RETURN(const auto receipt, store_->FindReceipt(caller.name, request.request_id()));
  const absl::MutexLock lock(mutex_);
  if (stopping_) return absl::UnavailableError("it is stopping");
  const int64_t free_threads = limits_.running - std::ssize(running_);
  if (receipt || CountOf(caller.name, queued_) < limits_.queued + free_threads)
    return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("you have ", Count(limits_.queued, "job"),
                                                   " in the queue already, which is the server's ",
                                                   Option("max_queued")));
}

absl::StatusOr<v1::SubmitResponse> JobQueue::Repeat(const Requester& caller, const Receipt& receipt,
                                                    const RequestFile& request) const {
  if (receipt.sha256 != request.sha256)
    return Refused("that request id was used for job ", receipt.job, ", with another request");
  TRIB_ASSIGN_OR_RETURN(const auto job, Find(caller, receipt.job));
  return Response(*job, receipt.after);
}

absl::StatusOr<std::shared_ptr<HostedJob>> JobQueue::JobFor(const Requester& caller,
                                                            const std::string& resume,
                                                            const JobSpec& spec) const {
  if (!resume.empty()) return Find(caller, resume);
  v1::JobInfo info;
  info.set_id(NewUniqueId());
  info.set_analyst(caller.name);
  info.set_digest(Digest(spec.executable->program()));
  info.set_submitted_unix_seconds(absl::ToUnixSeconds(absl::Now()));
  return std::make_shared<HostedJob>(*store_, std::move(info));
}

absl::StatusOr<v1::SubmitResponse> JobQueue::Submit(const Requester& caller,
                                                    const Submission& submission) {
  const v1::SubmitRequest& request = submission.request;
  TRIB_ASSIGN_OR_RETURN(const JobSpec spec, DecodeJob(submission));
  TRIB_RETURN_IF_ERROR(CheckJob(spec));
  const Assets& assets = spec.executable->program().assets();
  TRIB_RETURN_IF_ERROR(SupplyAssets(AssetsOf(caller), assets));
  const RequestFile file = RequestFile::Of(submission);
  const uint64_t rounds = spec.executable->program().is_process() ? spec.options.rounds : 0;

  const absl::MutexLock lock(admission_);
  // The gate may have let the call in just before the revocation.
  if (revoked_.contains(caller.certificate))
    return absl::PermissionDeniedError("your certificate is revoked");
  TRIB_ASSIGN_OR_RETURN(const auto receipt, store_->FindReceipt(caller.name, request.request_id()));
  if (receipt) return Repeat(caller, *receipt, file);
  TRIB_RETURN_IF_ERROR(CheckRoom(caller, request));
  TRIB_ASSIGN_OR_RETURN(const auto job, JobFor(caller, request.resume(), spec));
  const bool is_new = request.resume().empty();
  v1::JobInfo info = job->info();
  TRIB_ASSIGN_OR_RETURN(const int64_t after, is_new ? 0 : CheckResumable(*job, spec));
  if (!HasEnded(info)) {
    TRIB_ASSIGN_OR_RETURN(const Submission current, store_->ReadRequest(job->id()));
    TRIB_ASSIGN_OR_RETURN(const JobSpec running, DecodeJob(current));
    const std::string option = ChangedOption(running.options, spec.options);
    if (option.empty()) return Response(*job, after);
    return Refused("job ", job->id(), " is still on its way to round ", info.rounds(),
                   "\nhelp: cancel it first to change ", option);
  }
  info.set_status(v1::JobInfo::QUEUED);
  info.set_rounds(rounds);
  info.clear_failure();
  absl::Status stored = KeepAssets(AssetsOf(caller), assets, store_->AssetFolderOf(job->id()));
  if (stored.ok())
    stored = store_->Put(info, file, caller.name, caller.certificate, request.request_id(), after);
  if (!stored.ok()) return Failed("the server cannot store the job: ", stored.message());
  job->SetInfo(std::move(info));
  job->log().Info(is_new ? "submitted" : "resumed", caller.name.empty() ? "" : " by ", caller.name);
  Enqueue(job);
  return Response(*job, after);
}

void JobQueue::Enqueue(const std::shared_ptr<HostedJob>& job) {
  const auto must_wait = [this] {
    const absl::MutexLock lock(mutex_);
    return std::ssize(running_) + std::ssize(queued_) >= limits_.running;
  };
  if (must_wait()) {
    job->Announce(absl::StrCat("queued, since the server runs ", Count(limits_.running, "job"),
                               " at a time"));
  }
  const absl::MutexLock lock(mutex_);
  if (std::ranges::count(all_, job) == 0) all_.push_back(job);
  queued_.push_back(job);
  Publish();
}

std::shared_ptr<HostedJob> JobQueue::TakeNext() {
  const auto has_work = [this] { return stopping_ || !queued_.empty(); };
  const absl::MutexLock lock(mutex_, absl::Condition(&has_work));
  if (stopping_) return nullptr;
  const auto next = std::ranges::min_element(
      queued_, {}, [this](const auto& job) { return CountOf(job->analyst(), running_); });
  std::shared_ptr<HostedJob> job = running_.emplace_back(*next);
  queued_.erase(next);
  v1::JobInfo info = job->info();
  info.set_status(v1::JobInfo::RUNNING);
  job->SetInfo(std::move(info));
  Publish();
  return job;
}

void JobQueue::Work(const WorkerRegistry& workers) {
  while (const std::shared_ptr<HostedJob> job = TakeNext()) {
    const absl::Status outcome =
        job->Run(MakeWorkerFleet(workers, true), limits_.memory, stopping_);
    const absl::MutexLock lock(mutex_);
    if (absl::IsCancelled(outcome) && stopping_ && !job->is_cancelled()) {
      job->log().With("round", job->info().round()).Info("paused");
    } else {
      job->End(outcome);
    }
    std::erase(running_, job);
    Publish();
  }
}

absl::StatusOr<std::shared_ptr<HostedJob>> JobQueue::Find(const Requester& caller,
                                                          const std::string& id) const {
  const absl::MutexLock lock(mutex_);
  const auto job = std::ranges::find(all_, id, &HostedJob::id);
  if (job != all_.end() && CanSee(caller, **job)) return *job;
  return absl::NotFoundError(absl::StrCat(caller.sees_all ? "the server has" : "you have",
                                          " no job ", id.substr(0, kMaxRequestIdBytes)));
}

std::vector<v1::JobInfo> JobQueue::List(const Requester& caller) const {
  const absl::MutexLock lock(mutex_);
  std::vector<v1::JobInfo> jobs;
  for (const auto& job : all_) {
    if (CanSee(caller, *job)) jobs.push_back(job->info());
  }
  return jobs;
}

void JobQueue::Cancel(const std::shared_ptr<HostedJob>& job) {
  const absl::MutexLock admission(admission_);
  EndEarly(job, absl::CancelledError());
}

void JobQueue::EndEarly(const std::shared_ptr<HostedJob>& job, const absl::Status& outcome) {
  const absl::MutexLock lock(mutex_);
  if (std::ranges::count(running_, job) > 0) return job->Cancel(outcome);
  std::erase(queued_, job);
  Publish();
  if (!HasEnded(job->info())) job->End(outcome);
}

absl::Status JobQueue::Revoke(const std::set<std::string>& certificates) {
  const absl::MutexLock admission(admission_);
  revoked_.insert(certificates.begin(), certificates.end());
  absl::Status stored = store_->AddRevocations(certificates);
  const auto unfinished = [this] {
    const absl::MutexLock lock(mutex_);
    Jobs jobs = queued_;
    jobs.insert(jobs.end(), running_.begin(), running_.end());
    return jobs;
  };
  for (const std::shared_ptr<HostedJob>& job : unfinished()) {
    TRIB_ASSIGN_OR_RETURN(const std::string certificate, store_->CertificateOf(job->id()));
    if (!revoked_.contains(certificate)) continue;
    EndEarly(job, Refused("the certificate that the job was submitted with is revoked\nhelp: ",
                          Option("resume"), " carries the job on under a valid certificate"));
  }
  return stored;
}

std::set<std::string> JobQueue::revoked() const {
  const absl::MutexLock admission(admission_);
  return revoked_;
}

absl::Status JobQueue::Delete(const std::shared_ptr<HostedJob>& job) {
  const absl::MutexLock admission(admission_);
  if (!HasEnded(job->info())) return Refused("job ", job->id(), " has not ended; cancel it first");
  TRIB_RETURN_IF_ERROR(store_->Delete(job->id()));
  job->log().Info("deleted");
  const absl::MutexLock lock(mutex_);
  std::erase(all_, job);
  return absl::OkStatus();
}

}  // namespace tributary
