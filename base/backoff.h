#ifndef TRIBUTARY_BASE_BACKOFF_H_
#define TRIBUTARY_BASE_BACKOFF_H_

#include <algorithm>
#include <random>

#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace tributary {

// Gives the pauses between attempts to dial a server. They double up to a limit, so a job on a
// server that has just started knows how long to wait for the sites.
class Backoff {
 public:
  static constexpr absl::Duration kLongestPause = absl::Seconds(1);

  absl::Duration Next() {
    pause_ = std::min(2 * pause_, kLongestPause);
    // The jitter keeps workers that lost the server together from coming back together.
    std::random_device source;
    return pause_ * std::uniform_real_distribution(0.6, 1.0)(source);
  }

  absl::Duration elapsed() const { return absl::Now() - start_; }

 private:
  absl::Time start_ = absl::Now();
  absl::Duration pause_ = absl::Milliseconds(25);
};

}  // namespace tributary

#endif  // TRIBUTARY_BASE_BACKOFF_H_
