#include "compiler/mergeable/levels.h"

#include <algorithm>

#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"

namespace tributary::ir {
namespace {

// For each binding, the earlier ones whose variables it uses.
std::vector<std::vector<int>> Dependencies(std::span<const Binding> bindings) {
  std::vector<std::vector<int>> dependencies(bindings.size());
  ExprMap<int> bound_by;
  for (int i = 0; i < std::ssize(bindings); ++i) {
    for (const Expr& variable : FreeVariables(bindings[i].value)) {
      const auto found = bound_by.find(variable);
      if (found != bound_by.end()) dependencies[i].push_back(found->second);
    }
    for (const Expr& variable : Leaves(bindings[i].pattern)) bound_by.emplace(variable, i);
  }
  return dependencies;
}

}  // namespace

Role RoleOf(const Binding& binding) {
  const std::optional<IntrinsicId> id = CalledIntrinsic(binding.value);
  if (HasTrait(id, trait::kEndsStage)) return Role::kAggregation;
  return IsJoint(id) || IsPerClient(binding.pattern) ? Role::kClient : Role::kServer;
}

std::vector<int> Levels(std::span<const Binding> bindings) {
  const int count = static_cast<int>(bindings.size());
  const std::vector<std::vector<int>> dependencies = Dependencies(bindings);
  const auto is_client = [&](int i) { return RoleOf(bindings[i]) == Role::kClient; };

  std::vector<int> earliest(count, 0);
  int last_effect = 0;
  int last_pass = 0;
  for (int i = 0; i < count; ++i) {
    for (const int j : dependencies[i]) {
      earliest[i] =
          std::max(earliest[i], earliest[j] + (RoleOf(bindings[j]) == Role::kAggregation));
    }
    if (RoleOf(bindings[i]) != Role::kServer) {
      last_pass = std::max(last_pass, earliest[i]);
    } else if (bindings[i].value.node().has_effect) {
      last_effect = earliest[i] = std::max(earliest[i], last_effect);
    }
  }

  std::vector<int> levels = earliest;
  for (int i = 0; i < count; ++i) {
    if (is_client(i) && !bindings[i].value.node().has_effect) levels[i] = last_pass;
  }
  for (int i = count; i-- > 0;) {
    for (const int j : dependencies[i]) levels[j] = std::min(levels[j], levels[i]);
  }
  for (int i = 0; i < count; ++i) {
    int inputs_ready = -1;
    for (const int j : dependencies[i]) {
      if (is_client(j)) inputs_ready = std::max(inputs_ready, levels[j]);
    }
    if (is_client(i) && inputs_ready >= 0) levels[i] = std::max(earliest[i], inputs_ready);
  }
  return levels;
}

}  // namespace tributary::ir
