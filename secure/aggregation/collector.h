#ifndef TRIBUTARY_SECURE_AGGREGATION_COLLECTOR_H_
#define TRIBUTARY_SECURE_AGGREGATION_COLLECTOR_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace tributary::secure_sum {

// The server's side of the secure sums of one stage, as proto/secure_sum.proto describes. It only
// computes: the caller carries each question to its member, and the answer back.
class Collector {
 public:
  // In kUpload there is no question. The members run their masked subrounds instead.
  enum class Phase { kAdvertise, kShare, kReceive, kUpload, kConfirm, kUnmask, kDone };

  // `participants` has the number of participants of each member. Error messages refer to a
  // participant as a `noun`.
  Collector(std::vector<int64_t> participants, std::string noun);
  ~Collector();

  Phase phase() const;
  // Whether the member has answered in every phase before this one.
  bool IsPresent(int member) const;
  // Both require IsPresent.
  std::string Question(int member) const;
  // Records an answer. A malformed one is an error, and does not count as an answer.
  absl::Status Accept(int member, std::string_view answer);
  // Ends the phase, and drops the members that have not answered. Returns kUnavailable if too few
  // are left, or if they are too far apart on the circle.
  absl::Status Advance();

  // Removes the masks from `words`, the total of the masked values of a `sum`. Requires kDone.
  void Unmask(int64_t sum, const std::vector<std::span<int64_t>>& words) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tributary::secure_sum

#endif  // TRIBUTARY_SECURE_AGGREGATION_COLLECTOR_H_
