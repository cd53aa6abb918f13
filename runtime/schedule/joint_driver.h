#ifndef TRIBUTARY_RUNTIME_SCHEDULE_JOINT_DRIVER_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_JOINT_DRIVER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "runtime/schedule/dispatcher.h"
#include "runtime/schedule/mergeable_driver.h"

namespace tributary {

// Drives a stage whose clients compute on secrets together, each as a slice of its own. It starts
// all the parties and the dealer at once, and passes their records on until every party has a
// result. It then gives the results to `consume` in order, and returns the bytes that it passed on.
absl::StatusOr<int64_t> RunJointStage(Dispatcher& dispatcher, MakeSubround make_subround,
                                      ConsumeSubround consume);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_JOINT_DRIVER_H_
