#ifndef TRIBUTARY_EXECUTORS_WIRE_LINK_H_
#define TRIBUTARY_EXECUTORS_WIRE_LINK_H_

#include <algorithm>
#include <deque>
#include <functional>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/synchronization/mutex.h"

namespace tributary {

// The sending half of a stream of messages with payloads. Send never blocks: a thread of the
// outbox's own cuts each payload into chunks as flow control lets them through. Thread-safe.
template <typename Message>
class Outbox {
 public:
  static constexpr size_t kChunkBytes = 512 << 10;

  // `write` returns false once the stream is broken.
  explicit Outbox(std::function<bool(const Message&)> write)
      : write_(std::move(write)), writer_([this] { Drain(); }) {}
  ~Outbox() { Close(); }

  // Does nothing once it is closed, or the stream is broken.
  void Send(Message message, absl::Cord payload = {}) {
    const absl::MutexLock lock(mutex_);
    if (!closed_) queue_.emplace_back(std::move(message), std::move(payload));
  }

  // Drops the message, and says so, if very many are queued. For a sender that must not wait.
  bool TrySend(Message message) {
    const absl::MutexLock lock(mutex_);
    if (closed_ || queue_.size() >= kMostQueued) return false;
    queue_.emplace_back(std::move(message), absl::Cord());
    return true;
  }

  // Waits while many messages are queued, for a sender that could outrun the network for ever.
  void AwaitRoom() {
    const auto has_room = [this] { return queue_.size() < kRoom; };
    const absl::MutexLock lock(mutex_, absl::Condition(&has_room));
  }

  // Waits until what was sent is written, after which the stream is not used. From one thread only.
  void Close() {
    {
      const absl::MutexLock lock(mutex_);
      closed_ = true;
    }
    if (writer_.joinable()) writer_.join();
  }

 private:
  static constexpr size_t kRoom = 1024;
  static constexpr size_t kMostQueued = 250'000;

  void Drain() {
    const auto has_work = [this] { return closed_ || !queue_.empty(); };
    for (bool is_open = true;;) {
      std::pair<Message, absl::Cord> next;
      {
        const absl::MutexLock lock(mutex_, absl::Condition(&has_work));
        if (queue_.empty()) return;
        next = std::move(queue_.front());
        queue_.pop_front();
      }
      is_open = is_open && Write(next.first, next.second);
    }
  }

  bool Write(Message& message, absl::Cord& payload) {
    do {
      const size_t bytes = std::min(payload.size(), kChunkBytes);
      absl::CopyCordToString(payload.Subcord(0, bytes), message.mutable_chunk());
      payload.RemovePrefix(bytes);
      message.set_more(!payload.empty());
      if (!write_(message)) return false;
      message.Clear();
    } while (!payload.empty());
    return true;
  }

  const std::function<bool(const Message&)> write_;
  absl::Mutex mutex_;
  std::deque<std::pair<Message, absl::Cord>> queue_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread writer_;
};

// Reads the next message and all of its payload from a gRPC stream. False once the stream ends.
template <typename Stream, typename Message>
bool Receive(Stream& stream, Message& message, absl::Cord& payload) {
  if (!stream.Read(&message)) return false;
  payload = std::move(*message.mutable_chunk());
  Message next;
  for (bool more = message.more(); more; more = next.more()) {
    if (!stream.Read(&next)) return false;
    payload.Append(std::move(*next.mutable_chunk()));
  }
  return true;
}

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_WIRE_LINK_H_
