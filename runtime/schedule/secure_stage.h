#ifndef TRIBUTARY_RUNTIME_SCHEDULE_SECURE_STAGE_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_SECURE_STAGE_H_

#include <functional>
#include <set>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/schedule/joint_stage.h"
#include "secure/aggregation/collector.h"

namespace tributary {

// Carries the questions of a stage's secure sums to the workers, before and after its subrounds.
// Its methods are kUnavailable if the call has to start again.
class SecureStage {
 public:
  // Says whether the call can go on without a member, for that cause.
  using Drop = absl::FunctionRef<absl::Status(const FleetMember&, const absl::Status&)>;

  // Each request has all the clients of its executor. The rest must outlive it.
  SecureStage(std::vector<Assignment> members, const JobOptions& options, const Context& context,
              const std::function<void(const std::string&)>& notice);

  // Has the members agree on their masks.
  absl::Status Begin(Drop drop);
  // Gets what unmasks the sum of those that are `counted`. They stay counted if they are lost now.
  absl::Status End(const std::set<const FleetMember*>& counted,
                   absl::FunctionRef<void()> before_unmasking);

  // Requires that End has succeeded.
  const secure_sum::Collector& collector() const { return collector_; }

 private:
  absl::Status Ask(Drop drop);
  absl::Status Await(int member, Subround& answer, absl::Time asked);
  absl::Status Advance();

  std::vector<Assignment> members_;
  const JobOptions& options_;
  const Context& context_;
  const std::function<void(const std::string&)>& notice_;
  secure_sum::Collector collector_;
  absl::Status first_loss_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_SECURE_STAGE_H_
