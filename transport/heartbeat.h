#ifndef TRIBUTARY_TRANSPORT_HEARTBEAT_H_
#define TRIBUTARY_TRANSPORT_HEARTBEAT_H_

#include <atomic>
#include <cstdint>

#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace tributary {

// Tells a peer that has vanished from one that is slow. Both ends of a worker's stream send a
// message at each interval without being asked, so one direction that is full of data does not
// delay the signs of life in the other. Thread-safe.
class Heartbeat {
 public:
  static constexpr absl::Duration kInterval = absl::Seconds(10);
  static constexpr absl::Duration kLongestSilence = absl::Seconds(50);

  // Only the time between these two counts as silence.
  void BeginRead() { reading_since_ = absl::GetCurrentTimeNanos(); }
  void EndRead() { reading_since_ = INT64_MAX; }

  bool HasStopped() const {
    return absl::Now() - absl::FromUnixNanos(reading_since_) > kLongestSilence;
  }

 private:
  std::atomic<int64_t> reading_since_ = INT64_MAX;
};

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_HEARTBEAT_H_
