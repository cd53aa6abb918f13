#ifndef TRIBUTARY_RUNTIME_SCHEDULE_MERGEABLE_DRIVER_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_MERGEABLE_DRIVER_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "executors/executor.h"
#include "runtime/schedule/dispatcher.h"

namespace tributary {

// It is asked about one slice at a time.
using MakeSubround = absl::FunctionRef<absl::StatusOr<SubroundRequest>(int stage, const Slice&)>;
using ConsumeSubround = absl::FunctionRef<absl::Status(const Slice&, SubroundResult)>;

struct MergeableStage {
  const ExecutableStage& code;
  const Context& context;
  // The bytes that go to and from a worker for each client apart, unless only a run can tell.
  std::optional<int64_t> bytes_of_client;
};

// Drives a stage whose slices do not depend on each other. It gives `consume` results that cover
// each slice once, in the order of the slices. Where it has merged the partials itself, the last
// result has the total, and the others have an empty partial.
absl::Status RunMergeableStage(Dispatcher& dispatcher, const MergeableStage& stage,
                               MakeSubround make_subround, ConsumeSubround consume);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_MERGEABLE_DRIVER_H_
