#include "compiler/batching/variation.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/checkpoint.h"
#include "tensor/ops/op.h"

namespace tributary::ir {
namespace {

using enum Varies;

Variations Joined(Variations a, const Variations& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] = std::max(a[i], b[i]);
  return a;
}

bool IsRagged(const Type& leaf) { return leaf.is_tensor() && leaf.spec().ragged_depth > 0; }

// The position of the last binding that uses each variable. The result counts as the last binding.
ExprMap<size_t> LastUses(const Expr& lambda, const std::vector<std::vector<Expr>>& inputs) {
  ExprMap<size_t> last;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const Expr& variable : inputs[i]) last[variable] = i;
  }
  for (const Expr& variable : FreeVariables(ResultOf(lambda))) last[variable] = inputs.size() - 1;
  return last;
}

}  // namespace

size_t ArrayCount(const Type& type) {
  size_t count = 0;
  for (const Type& leaf : Leaves(type)) count += leaf.is_list() ? ArrayCount(leaf.member()) : 1;
  return count;
}

Varies Most(const Variations& all) { return all.empty() ? kNot : std::ranges::max(all); }

// Variables only ever vary more, so the passes end.
Variation::Variation(const Expr& lambda, const Variations& parameter) {
  Assign(ParameterOf(lambda), parameter);
  while (std::exchange(has_changed_, false)) {
    looped_.clear();
    ends_.clear();
    Block(lambda);
  }
}

Variations Variation::Of(const Expr& atom) const {
  Variations all;
  for (const Expr& leaf : Leaves(atom)) {
    const auto found = known_.find(leaf);
    if (found == known_.end()) {
      all.resize(all.size() + ArrayCount(leaf.type()), kNot);
    } else {
      all.insert(all.end(), found->second.begin(), found->second.end());
    }
  }
  return all;
}

void Variation::Assign(const Expr& pattern, const Variations& values) {
  auto next = values.begin();
  for (const Expr& variable : Leaves(pattern)) {
    const Variations before = Of(variable);
    const auto first = std::exchange(next, next + std::ssize(before));
    Variations now = Joined(before, {first, next});
    const bool is_apart = variable.type().is_list() && (lists_are_apart_ || Most(now) == kInShape);
    if (Most(now) != kNot && (is_apart || IsRagged(variable.type())))
      std::ranges::fill(now, kInShape);
    if (now == before) continue;
    known_[variable] = std::move(now);
    has_changed_ = true;
  }
}

// What `pattern` holds if each element computes it in its own way.
Variation::Found Variation::Apart(const Expr& pattern) const {
  Found found;
  for (const Expr& leaf : Leaves(pattern)) {
    if (Of(leaf).empty())
      throw Error("type", "tb.vmap cannot follow a list whose items hold no arrays");
    const bool is_static = leaf.type().is_tensor() && leaf.type().spec().is_static();
    found.results.resize(found.results.size() + Of(leaf).size(), is_static ? kInValue : kInShape);
  }
  return found;
}

void Variation::NeedsElementsOf(const std::vector<Expr>& variables) {
  for (const Expr& variable : variables) {
    if (!variable.type().is_list() || Most(Of(variable)) != kInValue) continue;
    has_changed_ |= !std::exchange(lists_are_apart_, true);
  }
}

Variations Variation::Block(const Expr& lambda) {
  const std::span<const Binding> bindings = BindingsOf(lambda);
  std::vector<std::vector<Expr>> inputs;
  for (const Binding& binding : bindings) inputs.push_back(FreeVariables(binding.value));
  const ExprMap<size_t> last_uses = LastUses(lambda, inputs);
  ExprSet waiting;  // The variables of the open loop.
  std::optional<size_t> end;
  for (size_t i = 0; i < bindings.size(); ++i) {
    const Binding& binding = bindings[i];
    const Varies most = Most(Of(MakeStruct(inputs[i])));
    if (most != kNot) {
      const Found found = Step(binding);
      Assign(binding.pattern, found.results);
      const auto is_waiting = [&](const Expr& variable) { return waiting.contains(variable); };
      if (found.needs_loop || most == kInShape || Most(Of(binding.pattern)) == kInShape ||
          std::ranges::any_of(inputs[i], is_waiting)) {
        looped_.insert(&binding);
        NeedsElementsOf(inputs[i]);
        end = std::max(end.value_or(i), i);
        for (const Expr& variable : Leaves(binding.pattern)) {
          Assign(variable,
                 Variations(Of(variable).size(), variable.type().is_list() ? kInShape : kInValue));
          waiting.insert(variable);
          if (Most(Of(variable)) == kInShape && last_uses.contains(variable))
            end = std::max(*end, last_uses.at(variable));
        }
      }
    }
    if (end != i) continue;
    ends_.insert(&binding);
    waiting.clear();
    end.reset();
  }
  return Of(ResultOf(lambda));
}

Variation::Found Variation::Step(const Binding& binding) {
  const auto& [pattern, value] = binding;
  if (value.As<OpCall>()) return Op(value);
  const auto* const branch = value.As<If>();
  const auto* const loop = value.As<While>();
  if (branch != nullptr || loop != nullptr) {
    Found found = branch != nullptr ? Branch(*branch, pattern) : Loop(*loop);
    const Expr& condition = branch != nullptr ? branch->condition : ResultOf(loop->condition);
    if (Most(Of(condition)) != kNot) NeedsElementsOf(FreeVariables(value));
    return found;
  }
  const IntrinsicId id = CalledIntrinsic(value).value();
  if (id == IntrinsicId::kCheckpoint) return {Block(Checkpoint::Of(ArgumentOf(value)).function)};
  if (id == IntrinsicId::kPush || id == IntrinsicId::kPop || id == IntrinsicId::kLength)
    return List(id, ArgumentOf(value));
  return {Apart(pattern).results, true};
}

Variation::Found Variation::Op(const Expr& value) const {
  const OpCall& call = *value.As<OpCall>();
  const Variations operands = Of(MakeStruct(call.operands));
  const auto sizes = operands.begin() + ArrayOperandCount(*call.op, operands.size());
  if (Most(operands) == kInShape || Most({sizes, operands.end()}) != kNot) {
    const bool is_static = value.type().spec().is_static();
    return {{is_static ? kInValue : kInShape}, true};
  }
  return {{call.op->primitive->reads_shape_only ? kNot : kInValue}};
}

Variation::Found Variation::Branch(const If& branch, const Expr& pattern) {
  const Variations first = Block(branch.then_branch);
  const Variations either = Joined(first, Block(branch.else_branch));
  return {Most(Of(branch.condition)) == kNot ? either : Joined(either, Apart(pattern).results)};
}

Variation::Found Variation::Loop(const While& loop) {
  const Expr& state = ParameterOf(loop.body);
  Assign(state, Of(loop.initial));
  Assign(ParameterOf(loop.condition), Of(state));
  if (Most(Block(loop.condition)) != kNot) Assign(state, Apart(state).results);
  Assign(state, Block(loop.body));
  return {Of(state)};
}

Variation::Found Variation::List(IntrinsicId id, const Expr& argument) const {
  if (id == IntrinsicId::kLength) return {{Most(Of(argument)) == kInShape ? kInValue : kNot}};
  Variations results = Joined(Of(Select(argument, 0)), Of(Select(argument, 1)));
  if (id == IntrinsicId::kPush) return {results};
  const Variations rest = results;
  results.insert(results.end(), rest.begin(), rest.end());
  return {results};
}

}  // namespace tributary::ir
