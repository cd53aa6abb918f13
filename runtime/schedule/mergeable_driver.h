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
  // Counts the bytes that go to and from workers for each client apart, over the whole cohort. It
  // gives nothing if only a run can tell.
  absl::FunctionRef<std::optional<int64_t>()> count_own_bytes;
};

// Drives a stage whose slices do not depend on each other. It gives `consume` results that cover
// each slice once, in the order of the slices. But if it merges large sums while they arrive, it
// gives those results to `note`, which must ignore their partials, and returns the merged value.
absl::StatusOr<std::optional<Value>> RunMergeableStage(Dispatcher& dispatcher,
                                                       const MergeableStage& stage,
                                                       MakeSubround make_subround,
                                                       ConsumeSubround consume,
                                                       ConsumeSubround note);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_MERGEABLE_DRIVER_H_
