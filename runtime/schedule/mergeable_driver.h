#ifndef TRIBUTARY_RUNTIME_SCHEDULE_MERGEABLE_DRIVER_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_MERGEABLE_DRIVER_H_

#include "absl/functional/function_ref.h"
#include "executors/executor.h"
#include "runtime/schedule/dispatcher.h"

namespace tributary {

using MakeSubround = absl::FunctionRef<absl::StatusOr<SubroundRequest>(int stage, const Slice&)>;
using ConsumeSubround = absl::FunctionRef<absl::Status(const Slice&, SubroundResult)>;

// Drives a stage whose slices do not depend on each other, and whose partials have the type
// `partial`. It gives each slice's result to `consume` once, in the order of the slices.
absl::Status RunMergeableStage(Dispatcher& dispatcher, const ir::Type& partial,
                               MakeSubround make_subround, ConsumeSubround consume);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_MERGEABLE_DRIVER_H_
