#include "compiler/disclosure/local_exposure.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "compiler/ir/blocks.h"
#include "compiler/passes/rewriter.h"

namespace tributary::ir {
namespace {

size_t LeafCount(const Type& type) { return ArrayTypes(type).size(); }

void SetCarried(Exposures& leaves, bool is_carried) {
  for (Exposure& leaf : leaves) {
    leaf.is_carried = is_carried;
    SetCarried(leaf.elements, is_carried);
  }
}

}  // namespace

std::vector<Type> ArrayTypes(const Type& type) {
  std::vector<Type> arrays;
  for (const Type& leaf : Leaves(type))
    std::ranges::move(Leaves(Unplaced(leaf)), std::back_inserter(arrays));
  return arrays;
}

bool JoinEach(Exposures& known, const Exposures& more) {
  known.resize(std::max(known.size(), more.size()));
  bool has_changed = false;
  for (size_t i = 0; i < more.size(); ++i) has_changed |= known[i].Join(more[i]);
  return has_changed;
}

Exposure JoinAll(const Exposures& leaves) {
  Exposure all;
  for (const Exposure& leaf : leaves) {
    all.Join(leaf);
    all.Join(JoinAll(std::exchange(all.elements, {})));
  }
  return all;
}

Exposures LocalExposure::Of(const Expr& atom) const {
  Exposures all;
  for (const Expr& leaf : Leaves(atom)) {
    if (const auto found = known_.find(leaf); found != known_.end()) {
      all.insert(all.end(), found->second.begin(), found->second.end());
      continue;
    }
    all.resize(all.size() + LeafCount(leaf.type()));
    const auto* literal = leaf.As<Literal>();
    if (literal != nullptr && leaf.type().is_tensor() && leaf.type().spec().is_scalar())
      all.back().supposed = literal->value;
  }
  return all;
}

Exposure LocalExposure::OfFreeVariables(const Expr& expr) const {
  return JoinAll(Of(MakeStruct(FreeVariables(expr))));
}

void LocalExposure::Assign(const Expr& pattern, Exposures values) {
  values.resize(LeafCount(pattern.type()));
  auto next = std::make_move_iterator(values.begin());
  for (const Expr& variable : Leaves(pattern)) {
    const auto first = std::exchange(next, next + LeafCount(variable.type()));
    known_[variable].assign(first, next);
  }
}

Exposures LocalExposure::Apply(const Expr& function, const Exposures& argument) {
  auto inlined = inlined_.find(function);
  if (inlined == inlined_.end())
    inlined = inlined_.emplace(function, Normalize(function, {.memoized_functions = false})).first;
  return Run(Expr(inlined->second), argument);
}

Exposures LocalExposure::Run(const Expr& lambda, const Exposures& argument) {
  if (lambda.As<Lambda>()->parameter) Assign(ParameterOf(lambda), argument);
  for (const auto& [pattern, value] : BindingsOf(lambda)) Assign(pattern, Step(value));
  return Of(ResultOf(lambda));
}

Exposures LocalExposure::Step(const Expr& value) {
  if (value.As<OpCall>()) return Primitive(value);
  if (const auto* branch = value.As<If>()) return Branch(*branch);
  if (const auto* loop = value.As<While>()) return Loop(*loop);
  return CalledIntrinsic(value) ? Intrinsic(value) : Of(value);
}

Exposures LocalExposure::Primitive(const Expr& value) {
  Exposures operands;
  for (const Expr& operand : value.As<OpCall>()->operands) operands.push_back(Of(operand)[0]);
  return {ExposureOf(value, operands, few_)};
}

// Which branch ran shows in the result, so a condition on one row makes the result a pick.
Exposures LocalExposure::Branch(const If& branch) {
  Exposures results = Run(branch.then_branch, {});
  JoinEach(results, Run(branch.else_branch, {}));
  const Exposure condition = Of(branch.condition)[0];
  for (Exposure& result : results) {
    result.datasets.Add(condition.datasets);
    // A loop that looks at one row after another, and adds some of them, still takes a sum.
    const bool is_filter = result.is_carried && condition.pick == Pick::kByPosition;
    if (condition.IsRowLevel() && result.row_axes == 0 && !is_filter) result.Join(condition);
    if (result.cover == Cover::kPublic && condition.cover != Cover::kPublic) {
      result.cover = condition.cover;
      result.filters.Add(condition.columns);
    }
  }
  return results;
}

// The state only grows, also from one pass of an outer loop to the next, so the passes end.
Exposures LocalExposure::Loop(const While& loop) {
  Exposures state = loop_states_[loop.body];
  JoinEach(state, Of(loop.initial));
  SetCarried(state, true);
  ++open_loops_;
  for (bool has_changed = true; has_changed;) {
    const Exposure condition = Run(loop.condition, state)[0];
    Exposures next = Run(loop.body, state);
    for (Exposure& leaf : next) leaf.datasets.Add(condition.datasets);
    has_changed = JoinEach(state, next);
  }
  loop_states_[loop.body] = state;
  if (--open_loops_ == 0) SetCarried(state, false);
  return state;
}

Exposures LocalExposure::Intrinsic(const Expr& call) {
  const Expr& argument = ArgumentOf(call);
  switch (*CalledIntrinsic(call)) {
    case IntrinsicId::kPush: {
      Exposures list = Of(Select(argument, 0));
      const Exposures element = Of(Select(argument, 1));
      // A list that a loop fills from one row after another is as long as the rows are many.
      list[0].is_count |= open_loops_ > 0 && JoinAll(element).pick == Pick::kByPosition;
      JoinEach(list[0].elements, element);
      return list;
    }
    case IntrinsicId::kLength:
      return {
          {.datasets = OfFreeVariables(argument).datasets, .is_count = Of(argument)[0].is_count}};
    case IntrinsicId::kPop: {
      const Exposure list = Of(Select(argument, 0))[0];
      Exposures results = Of(Select(argument, 1));
      JoinEach(results, list.elements);
      for (Exposure& result : results) result.datasets.Add(list.datasets);
      results.push_back(list);
      return results;
    }
    case IntrinsicId::kPrivateSum: {
      const Exposure rows = OfFreeVariables(argument);
      Exposure sum{.datasets = rows.datasets, .columns = rows.columns, .is_computed = true};
      sum.has_values = true;
      sum.cover = std::min(rows.cover, Cover::kNoisy);
      return Exposures(LeafCount(call.type()), sum);
    }
    case IntrinsicId::kPrivateContribution: {
      Exposure words = JoinAll(Run(Select(argument, 0), Of(Select(argument, 1))));
      // The words have the shapes of the function's results, but not its leaves' order.
      if (std::exchange(words.row_axes, 0) != 0) words.pick = Pick::kByValue;
      words.is_sampled = true;
      return Exposures(LeafCount(call.type()), words);
    }
    default:
      return Exposures(LeafCount(call.type()), {.datasets = OfFreeVariables(argument).datasets});
  }
}

}  // namespace tributary::ir
