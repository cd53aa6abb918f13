#ifndef TRIBUTARY_RUNTIME_SCHEDULE_JOINT_STAGE_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_JOINT_STAGE_H_

#include <cstdint>
#include <vector>

#include "executors/executor.h"
#include "runtime/job/job_spec.h"
#include "runtime/schedule/fleet.h"

namespace tributary {

struct Assignment {
  const FleetMember* member;
  SubroundRequest request;
};

struct JointResults {
  std::vector<SubroundResult> of_parties;
  int64_t relayed_bytes = 0;
};

// Starts all the parties and the dealer at once, and passes their records on until every party has
// a result. The first to fail, or to be lost, ends it: the latter with kUnavailable and its name.
absl::StatusOr<JointResults> RunJointStage(std::vector<Assignment> parties,
                                           const FleetMember& dealer, const JobOptions& options,
                                           const Context& context);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_JOINT_STAGE_H_
