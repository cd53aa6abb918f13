#include "compiler/disclosure/uncounted.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>

#include "absl/strings/strip.h"
#include "compiler/ir/analysis.h"

namespace tributary::ir {
namespace {

struct Lines {
  std::string_view file;
  int first = 1;
  int last = std::numeric_limits<int>::max();
};

// These are lines of the library as it was released, so they never change. Its group_by is not
// among them: that either uses group_totals, whose rows a site counts, or is row-level.
constexpr auto kStatistics = std::to_array<Lines>({
    {"analytics.py"},
    {"_regression.py"},
    {"_metrics.py", 50, 78},  // precision, recall, f1 and auc.
});

bool IsInStatistic(const Location& location) {
  for (const Location* at = &location; at != nullptr && at->known(); at = at->caller.get()) {
    std::string_view file = at->line->file;
    const int number = at->line->number;
    const auto holds = [&](const Lines& lines) {
      return file == lines.file && number >= lines.first && number <= lines.last;
    };
    if (absl::ConsumePrefix(&file, kLibraryFolder) && std::ranges::any_of(kStatistics, holds))
      return true;
  }
  return false;
}

}  // namespace

std::optional<Location> FindUncountedStatistic(std::span<const Entry> entries) {
  std::optional<Location> found;
  const auto look = [&found](const Expr& node) {
    if (!found && IsInStatistic(node.location())) found = node.location();
  };
  for (const Entry& entry : entries) {
    for (const Stage& stage : entry.stages()) {
      for (const Binding& binding : stage.up_to_merge) Visit(binding.value, look);
    }
  }
  return found;
}

}  // namespace tributary::ir
