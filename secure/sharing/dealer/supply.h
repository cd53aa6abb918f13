#ifndef TRIBUTARY_SECURE_SHARING_DEALER_SUPPLY_H_
#define TRIBUTARY_SECURE_SHARING_DEALER_SUPPLY_H_

#include <cstdint>
#include <deque>
#include <optional>

#include "absl/synchronization/mutex.h"
#include "secure/channel.h"
#include "secure/sharing/dealer/order.h"

namespace tributary::secret {

// Orders that another thread has found will be needed, in the order of need. Thread-safe.
class Forecast {
 public:
  // Waits while it is far ahead. False once it is closed.
  bool Add(Order order);
  // No more are added.
  void Close();
  // Nothing if there is none now or, if it `waits`, none to come.
  std::optional<Order> Take(bool waits);

 private:
  absl::Mutex mutex_;
  std::deque<Order> orders_ ABSL_GUARDED_BY(mutex_);
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
};

// One party's end of the dealer. Streams only move forward, so nothing is used twice.
class Supply {
 public:
  explicit Supply(Channel& channel) : channel_(channel) {}

  // While there is one, orders are placed ahead of need. Only the last party places any.
  void Follow(Forecast* forecast) { forecast_ = forecast; }

  // Each use of a protocol calls the first, and then the second.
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
