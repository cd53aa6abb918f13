#include "executors/worker/group_rule.h"

#include <algorithm>

#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/group_totals.h"

namespace tributary {
namespace {

// Follows the variables that depend on the rows in `raw`.
bool Leaks(const ir::Entry& entry, ir::ExprSet raw, int64_t min_group) {
  const auto has_raw = [&raw](const std::vector<ir::Expr>& variables) {
    return std::ranges::any_of(variables,
                               [&raw](const ir::Expr& each) { return raw.contains(each); });
  };
  for (size_t i = 0; i < entry.stages().size(); ++i) {
    const ir::Stage& stage = entry.stages()[i];
    for (const auto& [pattern, value] : stage.up_to_merge) {
      const bool is_grouped = ir::CalledIntrinsic(value) == ir::IntrinsicId::kGroupTotals &&
                              ir::MinCountOf(ir::ArgumentOf(value)) >= min_group;
      if (is_grouped || !has_raw(ir::FreeVariables(value))) continue;
      if (ir::IsJoint(ir::CalledIntrinsic(value))) return true;
      for (const ir::Expr& variable : ir::Leaves(pattern)) raw.insert(variable);
    }
    const ir::Traffic& traffic = entry.traffic(i);
    if (raw.contains(stage.partial) || has_raw(traffic.released) || has_raw(traffic.stored))
      return true;
  }
  return false;
}

}  // namespace

std::optional<std::string> FindUngroupedRelease(const Executable& executable, int dataset,
                                                int64_t min_group) {
  for (const ir::Entry& entry : executable.program().entries()) {
    ir::ExprSet raw;
    for (const auto& [name, pattern] : entry.parameters()) {
      if (executable.DatasetOf(pattern) == dataset) raw.insert(pattern);
    }
    if (Leaks(entry, std::move(raw), min_group)) return entry.name();
  }
  return std::nullopt;
}

}  // namespace tributary
