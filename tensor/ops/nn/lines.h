#ifndef TRIBUTARY_TENSOR_OPS_NN_LINES_H_
#define TRIBUTARY_TENSOR_OPS_NN_LINES_H_

#include <cstdint>

#include "tensor/tensor.h"

// The layers that work on each line of an array by itself. Along the last axes of a plain array,
// each is one primitive forward and one backward. Elsewhere it is written in ordinary ops.
namespace tributary {

class OpTable;

Tensor SoftmaxAlong(const Tensor& x, int64_t axis);
Tensor LogSoftmaxAlong(const Tensor& x, int64_t axis);
// `x` over the root of its mean square plus `epsilon`, after taking off its mean if `centres`.
Tensor Standardized(const Tensor& x, const Dims& axes, double epsilon, bool centres);

void AddLineOps(OpTable& table);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_NN_LINES_H_
