#ifndef TRIBUTARY_TENSOR_CPU_REDUCE_H_
#define TRIBUTARY_TENSOR_CPU_REDUCE_H_

#include "tensor/cpu/kernel.h"

namespace tributary {

enum class Reduction { kSum, kProduct, kMax, kMin };

// Reduces the sorted `axes` of `x`. The order of the arithmetic depends on the shape and the vector
// width.
Kernel ReduceKernel(Reduction reduction, const TensorSpec& x, const Dims& axes);

// Reduces each segment of the first axis, in the same order as for that segment alone.
Kernel SegmentReduceKernel(Reduction reduction, bool allows_empty, const OpSite& site);

// The first position of the extreme along the axis, where NaN is the most extreme of all.
Kernel ArgExtremeKernel(const OpSite& site);

Kernel CumulativeSumKernel(const OpSite& site);

// y[i] = a[i] * y[i - 1] + b[i], which starts from b[0].
Kernel RecurrenceKernel(const OpSite& site);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_REDUCE_H_
