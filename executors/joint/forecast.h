#ifndef TRIBUTARY_EXECUTORS_JOINT_FORECAST_H_
#define TRIBUTARY_EXECUTORS_JOINT_FORECAST_H_

#include <string>
#include <vector>

#include "compiler/program.h"

namespace tributary {

// Describes, for each stage of `entry`, the rounds and bytes that its protocols take. The figures
// come from a rehearsal, and the text says what the rehearsal had to assume.
std::vector<std::string> ForecastTraffic(const Program& program, const ir::Entry& entry);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_JOINT_FORECAST_H_
