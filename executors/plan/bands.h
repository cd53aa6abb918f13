#ifndef TRIBUTARY_EXECUTORS_PLAN_BANDS_H_
#define TRIBUTARY_EXECUTORS_PLAN_BANDS_H_

#include "executors/plan/schedule.h"

namespace tributary::plan {

// Reorders the calls of `schedule` into its bands. A value that is far larger than what it is
// computed from, as attention's weights are, is computed again in a later band and never stored. No
// bits change, and calls that can fail keep their order. With `keeps_lines`, the calls of a band
// are from one line of source.
void FormBands(Schedule& schedule, bool keeps_lines);

// Makes each call a band by itself.
void KeepCallsApart(Schedule& schedule);

}  // namespace tributary::plan

#endif  // TRIBUTARY_EXECUTORS_PLAN_BANDS_H_
