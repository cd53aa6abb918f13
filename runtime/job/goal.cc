#include "runtime/job/goal.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "base/error.h"

namespace tributary {
namespace {

// A path for each leaf that the server has, which is empty unless the leaf is one number.
void AddPaths(const ir::Type& placed, const std::string& path, std::vector<std::string>& paths) {
  if (ir::IsPerClient(placed)) return;
  const ir::Type type = ir::Unplaced(placed);
  if (!type.is_struct()) {
    const bool is_number =
        type.is_tensor() && type.spec().is_scalar() && IsNumeric(type.spec().dtype);
    return paths.push_back(is_number ? path : "");
  }
  for (size_t i = 0; i < type.elements().size(); ++i) {
    const std::string& name = type.names()[i];
    AddPaths(type.elements()[i], absl::StrCat(path, ".", name.empty() ? absl::StrCat(i) : name),
             paths);
  }
}

}  // namespace

absl::StatusOr<std::optional<Goal>> Goal::Of(const JobSpec& spec) {
  const JobOptions& options = spec.options;
  const std::string& name = options.maximize.empty() ? options.minimize : options.maximize;
  if (!options.maximize.empty() && !options.minimize.empty())
    return Refused("give --maximize or --minimize, and not both");
  if (name.empty() && options.patience) return Refused("--patience needs --maximize or --minimize");
  if (name.empty()) return std::nullopt;
  const Program& program = spec.executable->program();
  if (!program.is_process())
    return Refused("only a process has a best round, and this program has a main");

  std::vector<std::string> known;
  for (const std::string_view entry : {Program::kEvaluate, Program::kStep}) {
    if (program.Find(entry) == nullptr) continue;
    const ir::Type result = program.Find(entry)->result().type();
    const std::string root = entry == Program::kStep ? "metrics" : "evaluation";
    std::vector<std::string> paths;
    AddPaths(entry == Program::kStep ? result.elements()[1] : result, root, paths);
    for (size_t i = 0; i < paths.size(); ++i) {
      if (paths[i] == name || paths[i] == absl::StrCat(root, ".", name))
        return Goal(entry, i, !options.maximize.empty());
      if (!paths[i].empty()) known.push_back(paths[i]);
    }
  }
  return Refused("no metric is named '", name, "'; the program's numbers are ",
                 known.empty() ? "none" : absl::StrJoin(known, ", "));
}

std::optional<double> Goal::Improvement(std::span<const PlacedValue> metrics,
                                        const std::optional<Best>& best) const {
  const Value leaves = LeavesAtServer(metrics);
  const auto value = leaves[leaf_].tensor.As<double>();
  if (std::isnan(value) || (best && (is_maximum_ ? value <= best->value : value >= best->value)))
    return std::nullopt;
  return value;
}

}  // namespace tributary
