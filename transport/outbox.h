#ifndef TRIBUTARY_TRANSPORT_OUTBOX_H_
#define TRIBUTARY_TRANSPORT_OUTBOX_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <map>

#include "absl/synchronization/mutex.h"
#include "proto/worker.pb.h"
#include "transport/payload.h"

namespace tributary {

// The sending half of a worker's stream, for v1::ToWorker or v1::FromWorker. It has no thread and
// never blocks: each write starts when the last has ended. Jobs take turns, a chunk at a time, and
// one job's messages keep their order. Thread-safe.
template <typename Message>
class Outbox {
 public:
  // `start_write` must lead to one call of OnWritten, and may use the message until then.
  explicit Outbox(std::function<void(const Message*)> start_write)
      : start_write_(std::move(start_write)) {}

  // Both do nothing once it is closed, or the stream is broken.
  void Send(Message message, const Payload& payload = {});
  // The message waits for the next one that is sent, which saves a write.
  void SendWithNext(Message message, const Payload& payload = {});

  // Waits while many messages of `job` are queued, for a sender that could outrun the network.
  void AwaitRoom(uint64_t job);

  void OnWritten(bool is_ok);

  // Drops what is queued, and calls `then` once the stream is no longer in use. Call it once.
  void Close(std::function<void()> then);

 private:
  struct Queued {
    Message message;
    absl::Cord bytes;
  };

  void Pump();
  void FillBatch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::function<void(const Message*)> start_write_;
  absl::Mutex mutex_;
  // The queue of each job that has something to send.
  std::map<uint64_t, std::deque<Queued>> lanes_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_job_ ABSL_GUARDED_BY(mutex_) = 0;
  // Whether anything in the lanes may not wait.
  bool is_due_ ABSL_GUARDED_BY(mutex_) = false;
  Message batch_;  // The stream reads it while `is_writing_`.
  bool is_writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_pumping_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::function<void()> when_idle_ ABSL_GUARDED_BY(mutex_);
};

extern template class Outbox<v1::ToWorker>;
extern template class Outbox<v1::FromWorker>;

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_OUTBOX_H_
