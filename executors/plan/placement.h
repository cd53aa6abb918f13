#ifndef TRIBUTARY_EXECUTORS_PLAN_PLACEMENT_H_
#define TRIBUTARY_EXECUTORS_PLAN_PLACEMENT_H_

#include "executors/plan/schedule.h"

namespace tributary::plan {

// Gives each value that stays inside its place in the arena or in a band's memory, and finds the
// inputs that each output may take over. Values with disjoint lifetimes share memory, and a call
// writes over what it reads last if it may.
void PlaceValues(Schedule& schedule);

}  // namespace tributary::plan

#endif  // TRIBUTARY_EXECUTORS_PLAN_PLACEMENT_H_
