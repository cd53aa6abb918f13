#ifndef TRIBUTARY_TENSOR_KERNELS_VECTOR_MATH_H_
#define TRIBUTARY_TENSOR_KERNELS_VECTOR_MATH_H_

#include <cstdint>
#include <string_view>

#include "tensor/kernel.h"

// Kernels in the widest vector instructions that this processor has, through Highway.
namespace tributary {

// The element-wise op of this name on operands of `dtype`. Null if it has only a scalar form.
SpanKernel FindVectorKernel(std::string_view op, DType dtype);

// uint8 to float32, which is how images arrive.
SpanKernel ByteToFloatKernel();

// Pairwise, so that the error grows with the logarithm of `count`.
float VectorSum(const float* values, int64_t count);
double VectorSum(const double* values, int64_t count);

// Whether no value is NaN or infinite.
bool AllFinite(const float* values, int64_t count);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_KERNELS_VECTOR_MATH_H_
