#ifndef TRIBUTARY_SECURE_SWITCHBOARD_H_
#define TRIBUTARY_SECURE_SWITCHBOARD_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"

namespace tributary {

// Passes records between the members of one joint computation, in order. It cannot read them.
// Thread-safe.
class Switchboard {
 public:
  // A delivery must not block.
  using Delivery = std::function<void(int from, std::string record)>;

  explicit Switchboard(int parties) : mailboxes_(parties + 1), parties_(parties) {}

  int parties() const { return parties_; }
  // The total size of the records so far.
  int64_t bytes() const { return bytes_; }

  // Records for a member are queued until it is connected.
  void Connect(int member, Delivery delivery);
  // A record whose sender or receiver is not a member is dropped.
  void Send(int64_t from, int64_t to, std::string record);

 private:
  struct Mailbox {
    Delivery delivery;
    std::vector<std::pair<int, std::string>> waiting;
  };

  absl::Mutex mutex_;
  std::vector<Mailbox> mailboxes_ ABSL_GUARDED_BY(mutex_);
  const int parties_;
  std::atomic<int64_t> bytes_ = 0;
};

// A member's place at a switchboard.
struct SwitchboardPort {
  std::shared_ptr<Switchboard> switchboard;
  int member = 0;
};

// The connection to a switchboard of a member that runs in this process.
class Endpoint {
 public:
  // `cancelled` must outlive it.
  Endpoint(SwitchboardPort port, const std::atomic<bool>& cancelled);

  int self() const { return port_.member; }
  int parties() const { return port_.switchboard->parties(); }

  void Send(int to, std::string record) const;
  // Waits for the next record. Throws an Error once it is cancelled.
  std::string Receive(int from) const;

 private:
  struct Inbox {
    absl::Mutex mutex;
    std::vector<std::deque<std::string>> records ABSL_GUARDED_BY(mutex);  // Indexed by sender.
  };

  SwitchboardPort port_;
  const std::atomic<bool>& cancelled_;
  std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
};

}  // namespace tributary

#endif  // TRIBUTARY_SECURE_SWITCHBOARD_H_
