#ifndef TRIBUTARY_EXECUTORS_WORKER_GROUP_RULE_H_
#define TRIBUTARY_EXECUTORS_WORKER_GROUP_RULE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "executors/executable.h"

namespace tributary {

// The first entry point through which anything of that dataset could leave a client, or reach its
// state, other than as group totals with a min_count of at least `min_group`.
std::optional<std::string> FindUngroupedRelease(const Executable& executable, int dataset,
                                                int64_t min_group);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_WORKER_GROUP_RULE_H_
