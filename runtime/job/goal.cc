#include "runtime/job/goal.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/options.h"

namespace tributary {
namespace {

// Adds a path for each leaf that the server has. The path is empty unless the leaf is one number.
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

absl::StatusOr<Goal> Goal::Of(const JobSpec& spec) {
  const JobOptions& options = spec.options;
  const std::string& name = options.maximize.empty() ? options.minimize : options.maximize;
  const std::string either = absl::StrCat(Option("maximize"), " or ", Option("minimize"));
  if (!options.maximize.empty() && !options.minimize.empty())
    return Refused("give ", either, ", and not both");
  if (name.empty() && options.patience) return Refused(Option("patience"), " needs ", either);
  Goal goal;
  if (name.empty()) return goal;
  goal.is_maximum_ = !options.maximize.empty();
  goal.patience_ = options.patience;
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
      if (paths[i] == name || paths[i] == absl::StrCat(root, ".", name)) {
        goal.entry_ = entry;
        goal.leaf_ = i;
        return goal;
      }
      if (!paths[i].empty()) known.push_back(paths[i]);
    }
  }
  return Refused("no metric is named '", name, "'; the program's numbers are ",
                 known.empty() ? "none" : absl::StrJoin(known, ", "));
}

void Goal::Observe(std::string_view entry, int64_t round, const TypedValue& metrics) {
  if (entry != entry_) return;
  const auto value = LeavesAtServer(metrics.parts())[leaf_].tensor.As<double>();
  if (std::isnan(value) || (best_ && (is_maximum_ ? value <= best_->value : value >= best_->value)))
    return;
  best_ = {round, value};
}

bool Goal::HasLostPatience(int64_t round) const {
  return patience_ && round - (best_ ? best_->round : 0) >= *patience_;
}

}  // namespace tributary
