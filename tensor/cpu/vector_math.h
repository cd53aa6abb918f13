#ifndef TRIBUTARY_TENSOR_CPU_VECTOR_MATH_H_
#define TRIBUTARY_TENSOR_CPU_VECTOR_MATH_H_

#include <cstdint>
#include <numbers>

#include "tensor/cpu/kernel.h"

// Kernels in the widest vector instructions that this processor has, through Highway.
namespace tributary {

// The element-wise functions that have vector kernels. An op's row names the one that it uses.
enum class VectorOp : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMaximum,
  kMinimum,
  kGate,
  kRelu,
  kNegative,
  kAbs,
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kTanh,
  kSin,
  kCos,
  kSigmoid,
  kErf,
  kGelu,
  kGeluSlope,
  kGeluTanh,
  kGeluTanhSlope,
  kEqual,
  kLess,
  kLessEqual,
  kWhere,
  kLast = kWhere,
};

// GELU's approximation is by tanh(kGeluScale * (x + kGeluCubic * x³)).
inline constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double kGeluCubic = 0.044715;

// Returns null if `op` has no vector kernel for operands of `dtype`.
SpanKernel FindVectorKernel(VectorOp op, DType dtype);
// Whether FindVectorKernel gives this kernel for floats.
bool IsVectorKernel(SpanKernel kernel);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_VECTOR_MATH_H_
