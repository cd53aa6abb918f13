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
  // The members' masked subrounds take the place of a question in kUpload.
  enum class Phase { kAdvertise, kShare, kReceive, kUpload, kConfirm, kUnmask, kDone };

  // Takes the number of participants of each member. Messages call a participant a `noun`.
  Collector(std::vector<int64_t> participants, std::string noun);
  ~Collector();

  Phase phase() const;
  // Whether it has answered every step before this one.
  bool IsPresent(int member) const;
  // Both require IsPresent.
  std::string Question(int member) const;
  // Fails on an answer of the wrong form, which then does not count.
  absl::Status Accept(int member, std::string_view answer);
  // Ends the step; those who have not answered drop out. It is kUnavailable if too few are left, or
  // if they are too far apart on the circle.
  absl::Status Advance();

  // Turns the total of the masked values of a `sum` into that of the values. Requires kDone.
  void Unmask(int64_t sum, const std::vector<std::span<int64_t>>& words) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tributary::secure_sum

#endif  // TRIBUTARY_SECURE_AGGREGATION_COLLECTOR_H_
