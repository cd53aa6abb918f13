#include "tensor/autograd/derivative.h"

#include <algorithm>

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"

namespace tributary {
namespace {

void RequireRule(const Op& op) {
  if (op.primitive->pullback != nullptr) return;
  throw Error("no-derivative", op.name(), " has no derivative")
      .Help("pass its argument through tb.stop_gradient, or give a rule with tb.custom_jvp");
}

// Arithmetic on Python floats fails where a derivative is merely infinite.
Tensor WithoutChecks(const Tensor& x) { return IsFloating(x.dtype()) ? Strong(x) : x; }

Tensor ApplyPullback(const Op& op, const Primal& p, int operand, const Tensor& g) {
  if (!p.result.weak()) return op.primitive->pullback(p, operand, g);
  Tensors operands = p.operands;
  for (Tensor& x : operands) x = WithoutChecks(x);
  return op.primitive->pullback({operands, p.attributes, WithoutChecks(p.result)}, operand, g);
}

// An operand cannot have been broadcast if all the others are scalars.
bool MayBeBroadcast(const Primal& p, int operand) {
  return std::ranges::count_if(p.operands, &Tensor::rank) > (p[operand].rank() > 0);
}

// `derivative` with all that is known of the dtype and shape of `x`.
Tensor Like(const Tensor& derivative, const Tensor& x) {
  return IsAssignable(x.spec().With(x.dims()), derivative.spec())
             ? Strong(derivative)
             : ExpectShape(AsType(derivative, x.dtype()), ShapeOf(x));
}

}  // namespace

Tensor PullBack(const Op& op, const Primal& primal, int operand, const Tensor& g) {
  RequireRule(op);
  const Tensor cotangent = ApplyPullback(op, primal, operand, g);
  const bool sums = op.primitive->span && MayBeBroadcast(primal, operand);
  return Like(sums ? SumToShape(cotangent, ShapeOf(primal[operand])) : cotangent, primal[operand]);
}

Tensor PushForward(const Op& op, const Primal& primal, const Tensors& tangents) {
  RequireRule(op);
  return Like(op.primitive->pushforward(op, primal, tangents), primal.result);
}

Tensor Diagonal(const Op& op, const Primal& p, const Tensors& tangents) {
  Tensor total;
  bool spreads = false;
  for (int i = 0; i < std::ssize(tangents); ++i) {
    if (!tangents[i].defined()) continue;
    total = AddTangents(total, ApplyPullback(op, p, i, tangents[i]));
    spreads |= MayBeBroadcast(p, i);
  }
  return spreads ? BroadcastTo(total, ShapeOf(p.result)) : total;
}

Tensor Linear(const Op& op, const Primal& p, const Tensors& tangents) {
  Tensors operands = p.operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!IsFloating(operands[i].dtype())) continue;
    operands[i] = tangents[i].defined() ? tangents[i] : ZerosLike(operands[i]);
  }
  return Apply(op, std::move(operands), p.attributes);
}

Tensor Multilinear(const Op& op, const Primal& p, const Tensors& tangents) {
  Tensor total;
  for (size_t i = 0; i < tangents.size(); ++i) {
    if (!tangents[i].defined()) continue;
    Tensors operands = p.operands;
    operands[i] = tangents[i];
    total = AddTangents(total, Apply(op, std::move(operands), p.attributes));
  }
  return total;
}

Tensor AddTangents(const Tensor& a, const Tensor& b) {
  return !a.defined() ? b : !b.defined() ? a : a + b;
}

}  // namespace tributary
