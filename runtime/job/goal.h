#ifndef TRIBUTARY_RUNTIME_JOB_GOAL_H_
#define TRIBUTARY_RUNTIME_JOB_GOAL_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/job/job_spec.h"
#include "runtime/store/checkpoint.h"

namespace tributary {

// The metric that --maximize or --minimize names.
class Goal {
 public:
  // Nothing if the job has none. Refuses a name that is not one number of evaluate or of step.
  static absl::StatusOr<std::optional<Goal>> Of(const JobSpec& spec);

  // The entry point that gives it.
  std::string_view entry() const { return entry_; }

  // Its value, if the entry point's `metrics` beat `best`. NaN never does.
  std::optional<double> Improvement(std::span<const PlacedValue> metrics,
                                    const std::optional<Best>& best) const;

 private:
  Goal(std::string_view entry, size_t leaf, bool is_maximum)
      : entry_(entry), leaf_(leaf), is_maximum_(is_maximum) {}

  std::string_view entry_;
  size_t leaf_;
  bool is_maximum_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_GOAL_H_
