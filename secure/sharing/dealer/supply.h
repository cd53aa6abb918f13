#ifndef TRIBUTARY_SECURE_SHARING_DEALER_SUPPLY_H_
#define TRIBUTARY_SECURE_SHARING_DEALER_SUPPLY_H_

#include <cstdint>
#include <deque>
#include <optional>

#include "absl/synchronization/mutex.h"
#include "secure/channel.h"
#include "secure/sharing/dealer/order.h"

namespace tributary::secret {

// A queue of the orders that a computation will need, which a rehearsal on another thread fills
// ahead of time. Thread-safe.
class Forecast {
 public:
  // Blocks while the queue is full. Returns false once the forecast is closed.
  bool Add(Order order);
  // Says that no more orders will be added.
  void Close();
  // Takes the next order. Returns nothing if the queue is empty or, with `waits`, only if it is
  // also closed.
  std::optional<Order> Take(bool waits);

 private:
  absl::Mutex mutex_;
  std::deque<Order> orders_ ABSL_GUARDED_BY(mutex_);
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
};

// One party's source of the dealer's randomness. Its streams only move forward, so nothing is used
// twice.
class Supply {
 public:
  explicit Supply(Channel& channel) : channel_(channel) {}

  // While a forecast is set, its orders are placed before they are needed. Only the last party
  // places orders.
  void Follow(Forecast* forecast) { forecast_ = forecast; }

  // Each use of a protocol calls Masks, and then Corrections.
  Tensors Masks(const Order& order, const Needs& needs);
  Tensors Corrections(const Needs& needs);

 private:
  bool is_last() const { return channel_.self() == channel_.parties() - 1; }
  void PlaceAhead(const Order& needed);

  Channel& channel_;
  Forecast* forecast_ = nullptr;
  std::deque<Order> placed_;
  int64_t placed_bytes_ = 0;
};

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_DEALER_SUPPLY_H_
