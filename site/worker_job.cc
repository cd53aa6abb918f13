#include "site/worker_job.h"

#include <optional>
#include <utility>

namespace tributary {

WorkerJob::WorkerJob(Workplace& workplace, std::shared_ptr<Outbox<v1::FromWorker>> outbox,
                     Envelope<v1::ToWorker> opening)
    : thread_(
          [this, &workplace, outbox = std::move(outbox), opening = std::move(opening)]() mutable {
            Serve(workplace, outbox, std::move(opening));
            has_ended_ = true;
          }) {}

WorkerJob::~WorkerJob() { Close(); }

void WorkerJob::Post(Envelope<v1::ToWorker> envelope) {
  const absl::MutexLock lock(mutex_);
  envelopes_.push_back(std::move(envelope));
}

void WorkerJob::Close() {
  const absl::MutexLock lock(mutex_);
  is_closed_ = true;
}

void WorkerJob::Serve(Workplace& workplace, const std::shared_ptr<Outbox<v1::FromWorker>>& outbox,
                      Envelope<v1::ToWorker> opening) {
  JobRunner job(workplace, outbox, opening.message);
  const auto pause = [this](absl::Duration limit) {
    const absl::MutexLock lock(mutex_);
    return !mutex_.AwaitWithTimeout(absl::Condition(&is_closed_), limit);
  };
  const auto take = [this] { return Take(absl::InfiniteFuture()); };
  v1::FromWorker answer =
      job.Open(opening.message.open_job(), std::move(opening.payload), {pause, take});
  memory_limit_ = job.memory_limit();
  outbox->Send(std::move(answer));
  while (true) {
    std::optional<Envelope<v1::ToWorker>> envelope = Take(job.deadline());
    if (!envelope && !pause(absl::ZeroDuration())) return;
    envelope ? job.Handle(*std::move(envelope)) : job.Expire();
  }
}

std::optional<Envelope<v1::ToWorker>> WorkerJob::Take(absl::Time deadline) {
  const auto has_news = [this] { return is_closed_ || !envelopes_.empty(); };
  const absl::MutexLock lock(mutex_);
  mutex_.AwaitWithDeadline(absl::Condition(&has_news), deadline);
  if (is_closed_ || envelopes_.empty()) return std::nullopt;
  Envelope<v1::ToWorker> envelope = std::move(envelopes_.front());
  envelopes_.pop_front();
  return envelope;
}

}  // namespace tributary
