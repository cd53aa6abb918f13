#ifndef TRIBUTARY_TENSOR_CPU_CONVERSION_H_
#define TRIBUTARY_TENSOR_CPU_CONVERSION_H_

#include "tensor/cpu/kernel.h"

namespace tributary {

// Returns a vector kernel that converts elements, or null if there is none for these dtypes. It
// rounds to the nearest, and ties to even.
SpanKernel FindConversionKernel(DType from, DType to);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_CONVERSION_H_
