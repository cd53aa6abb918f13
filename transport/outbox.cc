#include "transport/outbox.h"

#include <utility>

#include "transport/chunks.h"

namespace tributary {
namespace {

constexpr size_t kRoom = 1024;

}  // namespace

template <typename Message>
void Outbox<Message>::SendWithNext(Message message, const Payload& payload) {
  message.set_payload_bytes(payload.size());
  for (const Payload::Block& block : payload.blocks) {
    v1::PayloadBlock& declared = *message.add_blocks();
    declared.set_dtype(StoredNumber(block.elements.dtype()));
    declared.set_elements(block.elements.size());
    declared.set_id(block.id);
    declared.set_is_held(block.is_held);
  }
  const uint64_t job = message.job();
  Queued queued{std::move(message), payload.Join()};
  const absl::MutexLock lock(mutex_);
  if (!is_closed_) lanes_[job].push_back(std::move(queued));
}

template <typename Message>
void Outbox<Message>::Send(Message message, const Payload& payload) {
  SendWithNext(std::move(message), payload);
  {
    const absl::MutexLock lock(mutex_);
    is_due_ = true;
  }
  Pump();
}

template <typename Message>
void Outbox<Message>::AwaitRoom(uint64_t job) {
  const auto has_room = [this, job] {
    const auto lane = lanes_.find(job);
    return lane == lanes_.end() || lane->second.size() < kRoom;
  };
  const absl::MutexLock lock(mutex_, absl::Condition(&has_room));
}

template <typename Message>
void Outbox<Message>::OnWritten(bool is_ok) {
  {
    Message written;
    const absl::MutexLock lock(mutex_);
    written = std::exchange(batch_, {});
    is_writing_ = false;
    is_closed_ |= !is_ok;
  }
  Pump();
}

template <typename Message>
void Outbox<Message>::Close(std::function<void()> then) {
  {
    const absl::MutexLock lock(mutex_);
    is_closed_ = true;
    when_idle_ = std::move(then);
  }
  Pump();
}

// One thread at a time pumps. So a write that ends at once is followed by the next in this loop.
template <typename Message>
void Outbox<Message>::Pump() {
  std::function<void()> when_idle;
  {
    const absl::MutexLock lock(mutex_);
    if (is_closed_) lanes_.clear();
    if (std::exchange(is_pumping_, true)) return;
    while (!is_writing_ && !is_closed_ && is_due_ && !lanes_.empty()) {
      FillBatch();
      is_writing_ = true;
      mutex_.unlock();
      start_write_(&batch_);
      mutex_.lock();
    }
    is_pumping_ = false;
    if (!is_writing_) when_idle = std::exchange(when_idle_, nullptr);
  }
  if (when_idle) when_idle();
}

template <typename Message>
void Outbox<Message>::FillBatch() {
  for (size_t bytes = 0, count = 0; bytes < kChunkBytes && count < kRoom && !lanes_.empty();) {
    auto lane = lanes_.upper_bound(last_job_);
    if (lane == lanes_.end()) lane = lanes_.begin();
    last_job_ = lane->first;
    Queued& first = lane->second.front();
    Message next = std::exchange(first.message, {});
    next.set_job(last_job_);
    next.set_chunk(first.bytes.Subcord(0, kChunkBytes));
    first.bytes.RemovePrefix(next.chunk().size());
    if (first.bytes.empty()) lane->second.pop_front();
    if (lane->second.empty()) lanes_.erase(lane);
    bytes += next.ByteSizeLong();
    (count++ == 0 ? batch_ : *batch_.add_following()) = std::move(next);
  }
  is_due_ = !lanes_.empty();
}

template class Outbox<v1::ToWorker>;
template class Outbox<v1::FromWorker>;

}  // namespace tributary
