#ifndef TRIBUTARY_TENSOR_CPU_LINES_H_
#define TRIBUTARY_TENSOR_CPU_LINES_H_

#include "tensor/cpu/kernel.h"

namespace tributary {

// The layers that work on each line of an array by itself, while that line is in the cache. A line
// is all that lies along the axes from the site's first attribute on. A backward op's operands are
// the cotangent, and then the result of a softmax or the operands of a standardisation.
enum class LineOp : uint8_t {
  kSoftmax,
  kSoftmaxBackward,
  kLogSoftmax,
  kLogSoftmaxBackward,
  // Its last operand is epsilon, and its second attribute says whether it takes off the mean.
  kStandardize,
  kStandardizeBackward,
};

// Requires float32 or float64.
Kernel LineKernel(LineOp op, const OpSite& site);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_LINES_H_
