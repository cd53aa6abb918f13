#include "site/worker_job.h"

#include <pthread.h>

#include <optional>
#include <utility>

#include "tensor/storage/block_cache.h"
#include "transport/messages.h"

namespace tributary {
namespace {

// Reading a payload's blocks costs nothing, but the rest of it is copied.
constexpr size_t kMostQuickBytes = 64 << 10;

}  // namespace

WorkerJob::WorkerJob(Workplace& workplace, std::shared_ptr<Outbox<v1::FromWorker>> outbox,
                     Envelope<v1::ToWorker> opening)
    : thread_(
          [this, &workplace, outbox = std::move(outbox), opening = std::move(opening)]() mutable {
            Serve(workplace, outbox, std::move(opening));
            ReleaseIdleMemory();
            has_ended_ = true;
          }) {}

WorkerJob::~WorkerJob() { Close(); }

Allowance WorkerJob::Allow(const v1::ToWorker& message) const {
  if (message.has_asset_part()) return {kAssetPartBytes};
  const absl::MutexLock lock(mutex_);
  return {static_cast<uint64_t>(memory_ ? memory_->limit() : 0), memory_};
}

void WorkerJob::Post(Envelope<v1::ToWorker> envelope) {
  const absl::MutexLock lock(mutex_);
  if (idle_runner_ != nullptr && envelopes_.empty() && !is_closed_ &&
      envelope.payload.rest.size() <= kMostQuickBytes) {
    return idle_runner_->Handle(std::move(envelope));
  }
  envelopes_.push_back(std::move(envelope));
}

void WorkerJob::Close() {
  const absl::MutexLock lock(mutex_);
  is_closed_ = true;
  envelopes_.clear();
}

void WorkerJob::Serve(Workplace& workplace, const std::shared_ptr<Outbox<v1::FromWorker>>& outbox,
                      Envelope<v1::ToWorker> opening) {
  // The job's threads would otherwise have the name of gRPC's, which has started this one.
  pthread_setname_np(pthread_self(), "job");
  JobRunner job(workplace, outbox, opening.message);
  const auto pause = [this](absl::Duration limit) {
    const absl::MutexLock lock(mutex_);
    return !mutex_.AwaitWithTimeout(absl::Condition(&is_closed_), limit);
  };
  const auto take = [this] { return Take(absl::InfiniteFuture()); };
  v1::FromWorker answer =
      job.Open(opening.message.open_job(), std::move(opening.payload.rest), {pause, take});
  {
    const absl::MutexLock lock(mutex_);
    memory_ = job.memory();
  }
  outbox->Send(std::move(answer));
  while (true) {
    std::optional<Envelope<v1::ToWorker>> envelope =
        Take(job.deadline(), job.is_quick() ? &job : nullptr);
    if (!envelope && !pause(absl::ZeroDuration())) return;
    envelope ? job.Handle(*std::move(envelope)) : job.Expire();
  }
}

std::optional<Envelope<v1::ToWorker>> WorkerJob::Take(absl::Time deadline, JobRunner* lent) {
  const auto has_news = [this] { return is_closed_ || !envelopes_.empty(); };
  const absl::MutexLock lock(mutex_);
  idle_runner_ = lent;
  mutex_.AwaitWithDeadline(absl::Condition(&has_news), deadline);
  idle_runner_ = nullptr;
  if (is_closed_ || envelopes_.empty()) return std::nullopt;
  Envelope<v1::ToWorker> envelope = std::move(envelopes_.front());
  envelopes_.pop_front();
  return envelope;
}

}  // namespace tributary
