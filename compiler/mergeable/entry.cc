#include "compiler/mergeable/entry.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/assignability.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/group_totals.h"
#include "compiler/ir/protection.h"
#include "compiler/ir/secrets.h"
#include "compiler/mergeable/levels.h"

namespace tributary::ir {
namespace {

// Whether `expr` is only structs around placed variables, local lambdas and local expressions. A
// result, and the argument of a federated intrinsic, must be.
bool IsFlat(const Expr& expr) {
  if (const auto* parts = expr.As<Struct>()) return std::ranges::all_of(parts->elements, IsFlat);
  if (expr.type().is_placed() || (expr.node().touches_secret && !expr.As<Lambda>()))
    return expr.As<Reference>() != nullptr;
  return !expr.node().is_federated && (expr.type().is_local() || expr.As<Lambda>());
}

bool IsExecutable(const Binding& binding) {
  const auto& [pattern, value] = binding;
  if (!value.node().is_federated)
    return value.type().is_local() && !value.node().touches_secret && !pattern.type().has_secret();
  const std::optional<IntrinsicId> id = CalledIntrinsic(value);
  if (!id || !HasTrait(id, trait::kRunsInStage) || !IsFlat(ArgumentOf(value))) return false;
  const auto holders = [](const Type& leaf) {
    return std::pair(leaf.placement(), leaf.has_secret());
  };
  const auto is_held_alike = [&](const Type& type) {
    return std::ranges::equal(Leaves(type), Leaves(value.type()), {}, holders, holders);
  };
  return is_held_alike(pattern.type()) &&
         is_held_alike(Info(*id).result(ArgumentOf(value).type())) &&
         (IsJoint(id) || !value.node().touches_secret);
}

void CheckNeedsNoClient(const Expr& value) {
  Contains(value, [&value](const Expr& node) {
    if (IsData(node, Data::Source::kClient) || IsData(node, Data::Source::kStaleness))
      throw OnlyAtClients(node.As<Data>()->source).At(value.location());
    return false;
  });
}

void CheckBindings(const std::vector<Binding>& bindings, bool at_server) {
  for (const Binding& binding : bindings) {
    if (!IsExecutable(binding)) {
      throw Error("stage", "a stage has a step that is not in normal form")
          .At(binding.value.location());
    }
    const std::optional<IntrinsicId> id = CalledIntrinsic(binding.value);
    if (id && Info(*id).literal != nullptr) Info(*id).literal(ArgumentOf(binding.value));
    if (at_server) CheckNeedsNoClient(binding.value);
    if (at_server && RoleOf(binding) != Role::kServer) {
      throw Error("after-merge-structure", "only up_to_merge may use the clients' own values")
          .At(binding.value.location());
    }
  }
}

void CheckStage(const Stage& stage) {
  CheckBindings(stage.prepare, true);
  CheckBindings(stage.up_to_merge, false);
  CheckBindings(stage.after_merge, true);
}

// Runs the checks of MergeableForm. They come first, since they ensure that the stage is a
// well-typed expression.
void CheckMergeable(const Stage& stage) {
  if (!stage.partial.As<Reference>() || !stage.partial.type().is_at(Placement::kServer)) {
    throw Error("up-to-merge-type", "up_to_merge must return one value at the server, not ",
                stage.partial.type());
  }
  const Type merged = CheckMergeFolds(stage.merge.type(), stage.partial.type().member());
  if (!IsFlat(stage.merge) || stage.merge.node().touches_secret)
    throw Error("merge-type", "merge must be a local lambda");
  CheckAssignable(stage.merged.type(), Type::Placed(merged, Placement::kServer), "after-merge-type",
                  "after_merge must accept merge's result");
}

void CheckSecretsAreArrays(const Type& state) {
  for (const Type& leaf : Leaves(state)) {
    if (leaf.has_secret() && !leaf.is_tensor())
      throw Error("state-type", "a state can hold secret arrays, but not ", leaf);
  }
}

void CheckParameters(const Entry::Parts& parts) {
  absl::flat_hash_set<std::string> names;
  for (const auto& [name, pattern] : parts.parameters) {
    if (name.empty() || !names.insert(name).second) {
      throw Error("stage", "each parameter needs a name of its own");
    }
    const Type& type = pattern.type();
    const bool is_state = names.size() == 1 && (parts.name == kStep || parts.name == kEvaluate);
    const auto is_nameless = [](const Type& leaf) {
      return leaf.is_at(Placement::kParty) && leaf.party().empty();
    };
    if (type.Contains(Type::Kind::kStack) || type.Contains(Placement::kParties) ||
        (type.has_secret() && !is_state) || std::ranges::any_of(Leaves(type), is_nameless)) {
      throw Error("type", "a job cannot supply ", name, ": ", type)
          .Help(type.has_secret() ? "take it as Party[T] or Clients[T], and use tb.secret.share"
                                  : "");
    }
    if (is_state) CheckSecretsAreArrays(type);
  }
}

void Append(std::vector<Binding>& to, const std::vector<Binding>& bindings) {
  to.insert(to.end(), bindings.begin(), bindings.end());
}

size_t StateLeaves(const Entry::Parts& parts) {
  const Type& result = parts.result.type();
  if (parts.name == kInitialize) return Leaves(result).size();
  const bool is_step = parts.name == kStep && result.is_struct() && !result.elements().empty();
  return is_step ? Leaves(result.elements()[0]).size() : 0;
}

// Finds what crosses each boundary, from the last stage to the first.
std::vector<Traffic> FindTraffic(const Entry::Parts& parts) {
  std::vector<Traffic> traffic(parts.stages.size());
  ExprSet used_later;
  const auto use = [&used_later](const std::vector<Expr>& variables) {
    used_later.insert(variables.begin(), variables.end());
  };
  std::vector<Expr> stored;
  std::vector<Expr> released;
  const std::vector<Expr> leaves = Leaves(parts.result);
  const size_t state_leaves = StateLeaves(parts);
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (!IsPerClient(leaves[i])) {
      use(FreeVariables(leaves[i]));
    } else if (i < state_leaves) {
      CheckSecretsAreArrays(leaves[i].type());
      stored.push_back(leaves[i]);
    } else if (leaves[i].type().has_secret()) {
      throw Error("secret-leak", parts.name, " returns ", leaves[i].type(),
                  ", which no one may see")
          .Help("open it with tb.secret.reveal; only a process's state can keep a secret");
    } else if (leaves[i].type().is_at(Placement::kClients) &&
               std::ranges::count(released, leaves[i]) == 0) {
      released.push_back(leaves[i]);
    }
  }
  if (stored.size() + released.size() > 0 && parts.stages.empty()) {
    throw Error("stage", "a result for each client needs a stage to release it");
  }
  use(FreeVariables(parts.finish));
  for (size_t i = parts.stages.size(); i-- > 0;) {
    const Stage& stage = parts.stages[i];
    use(FreeVariables(stage.after_merge));
    use(FreeVariables(stage.merge));
    for (const Binding& binding : stage.up_to_merge) {
      for (const Expr& variable : Leaves(binding.pattern)) {
        if (!used_later.contains(variable)) continue;
        if (!IsPerClient(variable)) throw Error("stage", "a value of one slice is used outside it");
        traffic[i].kept.push_back(variable);
      }
    }
    traffic[i].released = std::exchange(released, {});
    traffic[i].stored = std::exchange(stored, {});
    const Expr outputs =
        MakeStruct({stage.partial, MakeStruct(traffic[i].released), MakeStruct(traffic[i].stored)});
    const std::vector<Expr> inputs = FreeVariables(MakeBlock(stage.up_to_merge, outputs));
    for (const Expr& input : inputs)
      (IsPerClient(input) ? traffic[i].held : traffic[i].sent).push_back(input);
    use(inputs);
    use(FreeVariables(stage.prepare));
  }
  return traffic;
}

}  // namespace

Entry::Entry(Parts parts) : parts_(std::move(parts)) {
  CheckParameters(parts_);
  for (const Stage& stage : parts_.stages) CheckMergeable(stage);
  CheckScopes(AsLambda());
  for (const Stage& stage : parts_.stages) CheckStage(stage);
  CheckBindings(parts_.finish, true);
  if (!IsFlat(parts_.result) || parts_.result.type().Contains(Type::Kind::kStack) ||
      parts_.result.type().Contains(Placement::kParties)) {
    throw Error("stage", "a job cannot return ", parts_.result.type());
  }
  traffic_ = FindTraffic(parts_);
  for (size_t i = 0; i < traffic_.size(); ++i) {
    const auto is_joint = [](const Binding& step) { return IsJoint(CalledIntrinsic(step.value)); };
    traffic_[i].is_joint = std::ranges::any_of(parts_.stages[i].up_to_merge, is_joint) ||
                           MakeStruct(traffic_[i].stored).type().has_secret();
    const auto masks = [](const Binding& step) {
      return CalledIntrinsic(step.value) == IntrinsicId::kMask;
    };
    traffic_[i].is_masked = std::ranges::any_of(parts_.stages[i].up_to_merge, masks);
  }
}

Expr Entry::AsLambda() const {
  std::vector<Binding> bindings;
  for (const Stage& stage : parts_.stages) {
    Append(bindings, stage.prepare);
    Append(bindings, stage.up_to_merge);
    const Expr slice = MakeLambda(std::nullopt, stage.partial);
    bindings.push_back({stage.merged, MakeIntrinsicCall(IntrinsicId::kSubrounds,
                                                        MakeStruct({slice, stage.merge}))});
    Append(bindings, stage.after_merge);
  }
  Append(bindings, parts_.finish);
  const Expr body = MakeBlock(std::move(bindings), parts_.result);

  std::vector<Expr> patterns;
  std::vector<std::string> names;
  for (const Parameter& parameter : parts_.parameters) {
    patterns.push_back(parameter.pattern);
    names.push_back(parameter.name);
  }
  if (patterns.empty()) return MakeLambda(std::nullopt, body);
  return MakeLambda(patterns.size() == 1 ? patterns[0] : MakeStruct(patterns, names), body);
}

}  // namespace tributary::ir
