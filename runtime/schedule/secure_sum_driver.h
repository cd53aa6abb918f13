#ifndef TRIBUTARY_RUNTIME_SCHEDULE_SECURE_SUM_DRIVER_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_SECURE_SUM_DRIVER_H_

#include <functional>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/schedule/dispatcher.h"
#include "secure/aggregation/collector.h"

namespace tributary {

// What the caller of an entry point is told about its secure sums.
struct SecureSumEvents {
  // Called before any worker is asked to unmask a sum.
  std::function<void()> before_unmasking;
  // Called when a sum has lost too many members, so that the call has to start again.
  std::function<void()> broken;
};

// Drives the secure sums of one stage: it carries the collector's questions to the workers, before
// and after the stage's subrounds, and brings their answers back.
class SecureSumDriver {
 public:
  // `dispatcher` and `events` must outlive it.
  SecureSumDriver(Dispatcher& dispatcher, StageCall stage, const SecureSumEvents& events);

  // Has the workers agree on their masks. It comes before the subrounds.
  absl::Status AgreeOnMasks();
  // Gets what unmasks the sum of the workers whose subrounds have been merged. A site that is lost
  // from now on stays in the sum.
  absl::Status CollectShares();

  // Requires that CollectShares has succeeded.
  const secure_sum::Collector& collector() const { return *collector_; }

 private:
  using Ask = absl::FunctionRef<FuturePtr<SumReply>(int member, std::string question)>;
  // Returns OK if the sum may go on without a member that has failed for that cause.
  using Excuse = absl::FunctionRef<absl::Status(const FleetMember&, const absl::Status&)>;

  absl::Status Begin();
  absl::Status End();
  absl::Status Continue(Excuse excuse);
  absl::Status RunPhase(Ask ask, Excuse excuse);
  absl::Status Advance();
  absl::Status ReportIfBroken(absl::Status status) const;

  Dispatcher& dispatcher_;
  const StageCall stage_;
  const SecureSumEvents& events_;
  std::vector<const FleetMember*> members_;  // By their numbers in the collector.
  std::optional<secure_sum::Collector> collector_;
  absl::Status first_loss_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_SECURE_SUM_DRIVER_H_
