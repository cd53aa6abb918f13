#ifndef TRIBUTARY_RUNTIME_JOB_GOAL_H_
#define TRIBUTARY_RUNTIME_JOB_GOAL_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/job/job_spec.h"
#include "runtime/job/round_result.h"

namespace tributary {

// Watches the metric that a job maximises or minimises, and keeps its best round. With the option
// `patience` it is also a stopping rule.
class Goal {
 public:
  // Refuses a name that is not one number of the results of evaluate or of step.
  static absl::StatusOr<Goal> Of(const JobSpec& spec);

  bool is_set() const { return !entry_.empty(); }
  // The entry point that gives the metric. It is empty if the job has no goal.
  std::string_view entry() const { return entry_; }

  const std::optional<BestRound>& best() const { return best_; }
  void Restore(std::optional<BestRound> best) { best_ = best; }

  // Takes note of the metrics that `entry` gave in `round`. A NaN is never the best value.
  void Observe(std::string_view entry, int64_t round, const TypedValue& metrics);
  bool HasLostPatience(int64_t round) const;

 private:
  std::string_view entry_;
  // The metric's place among the leaves of the result that the server has.
  size_t leaf_ = 0;
  bool is_maximum_ = false;
  std::optional<int64_t> patience_;
  std::optional<BestRound> best_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_GOAL_H_
