#ifndef TRIBUTARY_TENSOR_AUTOGRAD_RECORD_H_
#define TRIBUTARY_TENSOR_AUTOGRAD_RECORD_H_

#include "tensor/bound_op.h"

namespace tributary::autograd {

// Returns the `result` of a primitive, with a history if it needs one and ops are recorded. The
// dispatcher calls this, and so does a mode that computes a primitive without passing it on.
Tensor Record(const Op& op, const Tensors& operands, const Attributes& attributes,
              const Tensor& result);

// Like Record, for an op that a kind computed in its own way, and that has no rule. A backward pass
// runs its definition, and differentiates that.
Tensors RecordByDefinition(const BoundOp& call, Tensors results);

// The same tensor with a node of its own, so that its gradient is only that of its own uses.
Tensor Alias(const Tensor& x);

}  // namespace tributary::autograd

#endif  // TRIBUTARY_TENSOR_AUTOGRAD_RECORD_H_
