#ifndef TRIBUTARY_RUNTIME_JOB_EXACT_RELEASE_H_
#define TRIBUTARY_RUNTIME_JOB_EXACT_RELEASE_H_

#include <optional>
#include <set>
#include <string>
#include <utility>

#include "base/location.h"
#include "executors/executable.h"

namespace tributary {

// Pairs of datasets that share rows, by index in Executable::datasets().
using Overlaps = std::set<std::pair<int, int>>;

// A place where rows that go into a private sum also leave without noise. No epsilon holds for
// those rows.
struct ExactRelease {
  Location at;
  std::string reason;  // A clause that names the entry point and the datasets.
  std::string help;
};

// Returns the first such place, if there is one. Rows count under the name of the parameter that is
// summed, and under that of each dataset which overlaps it.
std::optional<ExactRelease> FindExactRelease(const Executable& executable,
                                             const Overlaps& overlaps);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_EXACT_RELEASE_H_
