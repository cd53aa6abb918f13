#ifndef TRIBUTARY_TRANSPORT_LINK_H_
#define TRIBUTARY_TRANSPORT_LINK_H_

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/cord.h"
#include "absl/synchronization/mutex.h"

// Messages with payloads of any size on a gRPC stream, as proto/worker.proto describes.
namespace tributary {

inline constexpr size_t kChunkBytes = 512 << 10;

// Moves the next chunk of `payload` to `chunk`.
inline void TakeChunk(absl::Cord& payload, std::string* chunk) {
  const size_t bytes = std::min(payload.size(), kChunkBytes);
  absl::CopyCordToString(payload.Subcord(0, bytes), chunk);
  payload.RemovePrefix(bytes);
}

template <typename Message>
struct Envelope {
  Message message;
  absl::Cord payload;

  // False if the payload was past the receiver's limit, and was dropped.
  bool is_whole() const { return payload.size() == message.payload_bytes(); }
};

// The sending half. Send never blocks: a thread of the outbox's own writes a chunk for each job in
// turn, as flow control lets them through. One job's messages keep their order. Thread-safe.
template <typename Message>
class Outbox {
 public:
  // `write` returns false once the stream is broken.
  explicit Outbox(std::function<bool(const Message&)> write)
      : write_(std::move(write)), writer_([this] { Drain(); }) {}
  ~Outbox() { Close(); }

  // Does nothing once it is closed, or the stream is broken.
  void Send(Message message, absl::Cord payload = {}) {
    message.set_payload_bytes(payload.size());
    const absl::MutexLock lock(mutex_);
    if (closed_) return;
    const uint64_t job = message.job();
    lanes_[job].push_back({std::move(message), std::move(payload)});
  }

  // Waits while many messages of `job` are queued, for a sender that could outrun the network.
  void AwaitRoom(uint64_t job) {
    const auto has_room = [this, job] {
      const auto lane = lanes_.find(job);
      return lane == lanes_.end() || lane->second.size() < kRoom;
    };
    const absl::MutexLock lock(mutex_, absl::Condition(&has_room));
  }

  // Waits until what was sent is written, after which the stream is not used. Only one thread may
  // call it.
  void Close() {
    {
      const absl::MutexLock lock(mutex_);
      closed_ = true;
    }
    if (writer_.joinable()) writer_.join();
  }

 private:
  static constexpr size_t kRoom = 1024;

  // Returns nothing once the outbox is closed and everything is written.
  std::optional<Envelope<Message>> NextChunk(uint64_t last_job) {
    const auto has_work = [this] { return closed_ || !lanes_.empty(); };
    const absl::MutexLock lock(mutex_, absl::Condition(&has_work));
    if (lanes_.empty()) return std::nullopt;
    auto lane = lanes_.upper_bound(last_job);
    if (lane == lanes_.end()) lane = lanes_.begin();
    Envelope<Message>& first = lane->second.front();
    Envelope<Message> next{std::exchange(first.message, {}), first.payload.Subcord(0, kChunkBytes)};
    first.message.set_job(lane->first);
    first.payload.RemovePrefix(next.payload.size());
    if (first.payload.empty()) lane->second.pop_front();
    if (lane->second.empty()) lanes_.erase(lane);
    return next;
  }

  void Drain() {
    for (uint64_t job = 0; std::optional<Envelope<Message>> next = NextChunk(job);) {
      job = next->message.job();
      TakeChunk(next->payload, next->message.mutable_chunk());
      if (write_(next->message)) continue;
      const absl::MutexLock lock(mutex_);
      closed_ = true;
      lanes_.clear();
    }
  }

  const std::function<bool(const Message&)> write_;
  absl::Mutex mutex_;
  // The queue of each job that has something to send.
  std::map<uint64_t, std::deque<Envelope<Message>>> lanes_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread writer_;
};

// The receiving half, which puts chunks together again.
template <typename Message>
class Inbox {
 public:
  // Returns the envelope that `message` completes, if any. One whose payload is declared to be
  // above its `limit` is returned at once, without the payload.
  std::optional<Envelope<Message>> Add(Message message,
                                       absl::FunctionRef<uint64_t(const Message&)> limit) {
    const uint64_t job = message.job();
    std::string chunk = std::exchange(*message.mutable_chunk(), {});
    if (message.kind_case() != Message::KIND_NOT_SET) {
      unfinished_.erase(job);
      if (message.payload_bytes() > 0 && message.payload_bytes() > limit(message))
        return Envelope<Message>{std::move(message)};
      unfinished_[job].message = std::move(message);
    }
    const auto envelope = unfinished_.find(job);
    if (envelope == unfinished_.end()) return std::nullopt;
    envelope->second.payload.Append(std::move(chunk));
    if (envelope->second.payload.size() < envelope->second.message.payload_bytes())
      return std::nullopt;
    return std::move(unfinished_.extract(envelope).mapped());
  }

 private:
  std::map<uint64_t, Envelope<Message>> unfinished_;  // By job.
};

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_LINK_H_
