#include "compiler/disclosure/fixed_noise.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "compiler/disclosure/row_flow.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "compiler/mergeable/levels.h"
#include "compiler/passes/rewriter.h"

namespace tributary::ir {
namespace {

// For each leaf of a value, whether it is learned while the job runs. A placed value has a mark for
// each leaf of its member.
using Marks = std::vector<bool>;

bool Any(const Marks& marks) { return std::ranges::any_of(marks, std::identity()); }

size_t CountLeaves(const Expr& leaf) { return Leaves(Unplaced(leaf.type())).size(); }

bool HasPrivateCall(const Expr& expr) {
  return Contains(expr, [](const Expr& node) { return IsPrivate(CalledIntrinsic(node)); });
}

bool OnlyMoves(std::optional<IntrinsicId> id) {
  using enum IntrinsicId;
  return id == kZip || id == kBroadcast || id == kValueAtServer || id == kValueAtClients;
}

// Follows what is learned while the job runs, to see whether it reaches a private sum's settings.
class Adaptivity {
 public:
  bool IsFixed(const Entry& entry) && {
    for (const Entry::Parameter& parameter : entry.parameters()) {
      for (const Expr& variable : Leaves(parameter.pattern))
        AssignAll(variable, IsState(entry, parameter) || IsPerClient(variable));
    }
    for (const Stage& stage : entry.stages()) {
      Run(stage.prepare, false);
      Run(stage.up_to_merge, false);
      AssignAll(stage.merged, IsLearned(stage.partial) || IsLearned(stage.merge));
      Run(stage.after_merge, false);
    }
    Run(entry.finish(), false);
    return is_fixed_;
  }

 private:
  // Whether any part of an expression that is not looked into may be learned.
  bool IsLearned(const Expr& expr) {
    if (HasPrivateCall(expr)) is_fixed_ = false;
    return std::ranges::any_of(FreeVariables(expr),
                               [this](const Expr& variable) { return Any(Of(variable)); });
  }

  Marks Of(const Expr& atom) {
    Marks all;
    for (const Expr& leaf : Leaves(atom)) {
      if (const auto found = known_.find(leaf); found != known_.end()) {
        all.insert(all.end(), found->second.begin(), found->second.end());
      } else {
        all.resize(all.size() + CountLeaves(leaf), !leaf.As<Reference>() && IsLearned(leaf));
      }
    }
    return all;
  }

  // Adds to the marks that the variables have, and returns whether any is new.
  bool Assign(const Expr& pattern, const Marks& marks) {
    if (marks.size() != Of(pattern).size()) return AssignAll(pattern, Any(marks));
    bool is_new = false;
    size_t next = 0;
    for (const Expr& variable : Leaves(pattern)) {
      Marks& own = known_.try_emplace(variable, CountLeaves(variable)).first->second;
      for (size_t i = 0; i < own.size(); ++i, ++next) {
        is_new |= marks[next] && !own[i];
        own[i] = own[i] || marks[next];
      }
    }
    return is_new;
  }
  bool AssignAll(const Expr& pattern, bool is_learned) {
    return Assign(pattern, Marks(Of(pattern).size(), is_learned));
  }

  // `is_chosen` says that a learned value decides whether the code runs.
  Marks Apply(const Expr& function, const std::optional<Marks>& argument, bool is_chosen) {
    if (function.As<Lambda>() == nullptr || IsMemoizedFunction(function))
      return {IsLearned(function) || (argument && Any(*argument))};
    if (argument) Assign(ParameterOf(function), *argument);
    Run(BindingsOf(function), is_chosen);
    return Of(ResultOf(function));
  }

  void Run(std::span<const Binding> bindings, bool is_chosen) {
    for (const auto& [pattern, value] : bindings) {
      const std::optional<IntrinsicId> id = CalledIntrinsic(value);
      if (const auto* branch = value.As<If>()) {
        const bool is_learned = IsLearned(branch->condition);
        AssignAll(pattern, is_learned);
        for (const Expr& arm : {branch->then_branch, branch->else_branch})
          Assign(pattern, Apply(arm, std::nullopt, is_chosen || is_learned));
      } else if (const auto* loop = value.As<While>()) {
        Loop(*loop, pattern, is_chosen);
      } else if (id == IntrinsicId::kMap) {
        const Expr function = Select(ArgumentOf(value), 0);
        Assign(pattern, Apply(Normalize(function, {.memoized_functions = false}),
                              Of(Select(ArgumentOf(value), 1)), is_chosen));
      } else if (OnlyMoves(id)) {
        Assign(pattern, Of(ArgumentOf(value)));
      } else if (IsPrivate(id)) {
        CheckSettings(*id, ArgumentOf(value), is_chosen);
        AssignAll(pattern, true);
      } else {
        AssignAll(pattern, IsLearned(value));
      }
    }
  }

  void Loop(const While& loop, const Expr& state, bool is_chosen) {
    Assign(state, Of(loop.initial));
    for (bool has_changed = true; has_changed;) {
      const bool is_learned = Any(Apply(loop.condition, Of(state), is_chosen));
      has_changed = is_learned && !std::exchange(is_chosen, true);
      has_changed |= AssignAll(state, is_learned);
      has_changed |= Assign(state, Apply(loop.body, Of(state), is_chosen));
    }
  }

  // The rate and the noises come last. A contribution has a rate, but no noise.
  void CheckSettings(IntrinsicId id, const Expr& argument, bool is_chosen) {
    const int64_t count = std::ssize(argument.type().elements());
    const int64_t settings = id == IntrinsicId::kPrivateContribution ? 1 : 2;
    for (int64_t i = count - settings; i < count; ++i) {
      if (is_chosen || IsLearned(Select(argument, i))) is_fixed_ = false;
    }
  }

  ExprMap<Marks> known_;
  bool is_fixed_ = true;
};

}  // namespace

bool HasFixedNoise(const Entry& entry) {
  return !UsesPrivacy(entry) || Adaptivity().IsFixed(entry);
}

}  // namespace tributary::ir
