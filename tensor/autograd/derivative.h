#ifndef TRIBUTARY_TENSOR_AUTOGRAD_DERIVATIVE_H_
#define TRIBUTARY_TENSOR_AUTOGRAD_DERIVATIVE_H_

#include "tensor/ops/op.h"

// Applies the derivative rules of primitives. The rules are written in ordinary ops, so they emit
// building blocks while code is traced, and compute at once while it is not.
namespace tributary {

// Both throw error[no-derivative] if the op has no rule.

// The cotangent of one floating operand, with that operand's shape, from the result's.
Tensor PullBack(const Op& op, const Primal& primal, int operand, const Tensor& g);
// The tangent of the result, with its shape, from one for each operand.
Tensor PushForward(const Op& op, const Primal& primal, const Tensors& tangents);

// The pushforwards that follow from an op's structure.

// Of an element-wise op: its Jacobian is diagonal, so its pullback serves in both directions.
Tensor Diagonal(const Op& op, const Primal& p, const Tensors& tangents);
// Of an op that is linear in all its floating operands together, as a concatenation is.
Tensor Linear(const Op& op, const Primal& p, const Tensors& tangents);
// Of an op that is linear in each of them, as a product is.
Tensor Multilinear(const Op& op, const Primal& p, const Tensors& tangents);

// `a + b`, where one that is not defined is zero.
Tensor AddTangents(const Tensor& a, const Tensor& b);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_AUTOGRAD_DERIVATIVE_H_
