#include "runtime/job/exact_release.h"

#include <map>
#include <vector>

#include "base/error.h"
#include "compiler/disclosure/row_flow.h"

namespace tributary {
namespace {

// Maps each name under which the program gets protected rows to the name that it sums them under.
std::map<std::string, std::string> NamesOfProtectedRows(const Executable& executable,
                                                        const Overlaps& overlaps) {
  const std::set<std::string> summed = ir::FindProtectedParameters(executable.program().entries());
  std::map<std::string, std::string> names;
  for (const std::string& name : summed) names.emplace(name, name);
  const std::vector<DatasetParameter>& datasets = executable.datasets();
  for (int i = 0; i < std::ssize(datasets); ++i) {
    for (int j = 0; j < std::ssize(datasets); ++j) {
      if (overlaps.contains({i, j}) && summed.contains(datasets[j].name))
        names.emplace(datasets[i].name, datasets[j].name);
    }
  }
  return names;
}

}  // namespace

std::optional<ExactRelease> FindExactRelease(const Executable& executable,
                                             const Overlaps& overlaps) {
  const std::map<std::string, std::string> names = NamesOfProtectedRows(executable, overlaps);
  for (const ir::Entry& entry : executable.program().entries()) {
    for (const ir::Entry::Parameter& parameter : entry.parameters()) {
      const auto found = names.find(parameter.name);
      if (found == names.end()) continue;
      const std::optional<Error> way = ir::FindWayWithoutNoise(entry, parameter);
      if (!way) continue;
      const auto& [name, summed] = *found;
      ExactRelease release{way->location().InProgram(),
                           absl::StrCat("in ", entry.name(), ", ", way->what()),
                           "leave that out, or compute it with tb.privacy"};
      if (name == summed) return release;
      absl::StrAppend(&release.reason, ", and ", name, " has some of the rows of ", summed);
      release.help =
          absl::StrCat("give ", name, " rows of its own, as the parts of a 'split' have");
      return release;
    }
  }
  return std::nullopt;
}

}  // namespace tributary
