#ifndef TRIBUTARY_EXECUTORS_JOINT_FORECAST_H_
#define TRIBUTARY_EXECUTORS_JOINT_FORECAST_H_

#include <string>
#include <vector>

#include "compiler/program.h"

namespace tributary {

// For each stage of `entry`, in words, the rounds and bytes that its protocols take. They come from
// a rehearsal, and the words say what that had to assume.
std::vector<std::string> ForecastTraffic(const Program& program, const ir::Entry& entry);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_JOINT_FORECAST_H_
