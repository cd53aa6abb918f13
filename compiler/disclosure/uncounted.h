#ifndef TRIBUTARY_COMPILER_DISCLOSURE_UNCOUNTED_H_
#define TRIBUTARY_COMPILER_DISCLOSURE_UNCOUNTED_H_

#include <optional>
#include <span>

#include "base/location.h"
#include "compiler/mergeable/entry.h"

namespace tributary::ir {

// Returns where a program that release 1.0 compiled uses a statistic of that release's library.
// Those declare no cells, so a site cannot know how few rows are behind them.
std::optional<Location> FindUncountedStatistic(std::span<const Entry> entries);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_DISCLOSURE_UNCOUNTED_H_
