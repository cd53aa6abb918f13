#include "runtime/schedule/joint_stage.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/error.h"
#include "base/status_macros.h"

namespace tributary {
namespace {

constexpr absl::Duration kTick = absl::Milliseconds(10);

struct Running {
  const FleetMember* member;
  std::unique_ptr<Subround> subround;
  std::optional<SubroundResult> result;
};

// Everyone waits for a member that hangs, so only a ping tells which one that is.
class RollCall {
 public:
  explicit RollCall(absl::Duration timeout) : pause_(timeout / 2) {}

  absl::Status Check(const std::vector<Running>& members) {
    if (absl::Now() < next_) return absl::OkStatus();
    next_ = absl::Now() + pause_;
    for (const Running& each : members) {
      if (each.member->executor->HasAnswered()) continue;
      if (each.member->executor->silence() < 2 * pause_) return absl::OkStatus();
      return absl::UnavailableError("worker " + each.member->name +
                                    " is silent past --round-timeout");
    }
    for (const Running& each : members) each.member->executor->MarkSuspect();
    return absl::OkStatus();
  }

 private:
  const absl::Duration pause_;
  absl::Time next_ = absl::Now() + pause_;
};

}  // namespace

absl::StatusOr<JointResults> RunJointStage(std::vector<Assignment> parties,
                                           const FleetMember& dealer, const JobOptions& options,
                                           const Context& context) {
  const int count = static_cast<int>(parties.size());
  const auto switchboard = std::make_shared<Switchboard>(count);
  parties.push_back({&dealer, {.invocation = context.invocation}});
  const absl::Cleanup dismiss = [&] { dealer.executor->End(context.invocation.id); };
  std::vector<Running> members;
  for (auto& [member, request] : parties) {
    request.port = {switchboard, static_cast<int>(members.size())};
    members.push_back({member, member->executor->Start(std::move(request))});
    members.back().subround->Prefetch();
  }

  RollCall roll_call(options.round_timeout.value_or(absl::InfiniteDuration()));
  JointResults results;
  while (std::ssize(results.of_parties) < count) {
    if (context.cancelled) return absl::CancelledError("the job was cancelled");
    Running& head = members[results.of_parties.size()];
    for (Running& each : members) {
      if (each.result) continue;
      auto taken = each.subround->Take(&each == &head ? kTick : absl::ZeroDuration());
      if (!taken) continue;
      if (absl::IsUnavailable(taken->status())) each.member->executor->MarkSuspect();
      TRIB_ASSIGN_OR_RETURN(each.result, *std::move(taken));
    }
    if (head.result) results.of_parties.push_back(*std::move(head.result));
    TRIB_RETURN_IF_ERROR(roll_call.Check(members));
  }
  results.relayed_bytes = switchboard->bytes();
  return results;
}

}  // namespace tributary
