#include "compiler/autodiff/activity.h"

#include <algorithm>

#include "compiler/ir/blocks.h"
#include "tensor/op.h"

namespace tributary::ir {

bool IsDifferentiable(const Type& type) {
  if (type.is_list()) return std::ranges::any_of(Leaves(type.member()), IsDifferentiable);
  return type.is_tensor() && IsFloating(type.spec().dtype);
}

Activity::Activity(const Expr& lambda) {
  MarkAll(*lambda.As<Lambda>()->parameter);
  Analyse(BindingsOf(lambda));
}

bool Activity::AnyActive(const Expr& expr) const {
  return std::ranges::any_of(Leaves(expr), [this](const Expr& leaf) { return IsActive(leaf); });
}

std::vector<Expr> Activity::Captures(const Expr& expr) const {
  std::vector<Expr> captures = FreeVariables(expr);
  std::erase_if(captures, [this](const Expr& variable) { return !IsActive(variable); });
  return captures;
}

void Activity::MarkAll(const Expr& pattern) {
  for (const Expr& variable : Leaves(pattern)) {
    if (IsDifferentiable(variable.type())) active_.insert(variable);
  }
}

bool Activity::Flow(const Expr& value, const Expr& pattern) {
  const std::vector<Expr> sources = Leaves(value);
  const std::vector<Expr> targets = Leaves(pattern);
  bool changed = false;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (IsActive(sources[i])) changed |= active_.insert(targets[i]).second;
  }
  return changed;
}

void Activity::Analyse(std::span<const Binding> bindings) {
  for (const auto& [pattern, value] : bindings) {
    if (const auto* op = value.As<OpCall>()) {
      const auto is_active = [this](const Expr& operand) { return IsActive(operand); };
      if (!op->op->primitive->piecewise_constant && std::ranges::any_of(op->operands, is_active)) {
        MarkAll(pattern);
      }
    } else if (const auto* branch = value.As<If>()) {
      for (const Expr& arm : {branch->then_branch, branch->else_branch}) {
        Analyse(BindingsOf(arm));
        Flow(ResultOf(arm), pattern);
      }
    } else if (const auto* loop = value.As<While>()) {
      const Expr& state = *loop->body.As<Lambda>()->parameter;
      Flow(loop->initial, state);
      do {
        Analyse(BindingsOf(loop->body));
      } while (Flow(ResultOf(loop->body), state));
      Flow(state, pattern);
    } else if (AnyActive(ArgumentOf(value))) {
      MarkAll(pattern);
    }
  }
}

}  // namespace tributary::ir
