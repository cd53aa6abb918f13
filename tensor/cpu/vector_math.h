#ifndef TRIBUTARY_TENSOR_CPU_VECTOR_MATH_H_
#define TRIBUTARY_TENSOR_CPU_VECTOR_MATH_H_

#include <cstdint>
#include <numbers>
#include <optional>
#include <span>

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
};

// GELU's approximation is by tanh(kGeluScale * (x + kGeluCubic * x³)).
inline constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double kGeluCubic = 0.044715;

// Returns null if `op` has no vector kernel for operands of `dtype`.
SpanKernel FindVectorKernel(VectorOp op, DType dtype);

// One step of a loop over float32 whose running value stays in registers, a block at a time.
struct Instruction {
  // kAddProduct rounds twice, and its second factor is the operand of the instruction after it.
  enum Code : uint8_t { kLoad, kStore, kAddProduct, kFirstOp };
  // The block size of every instruction set divides this number of elements.
  static constexpr int64_t kBlock = 128;

  int code;
  // The other operand. Unless it `advances`, each block has the same memory there.
  float* memory = nullptr;
  bool advances = false;
};

// The instruction that gives the same bits as `kernel`, with the running value as argument number
// `argument`. Returns nothing if there is none.
std::optional<int> FindCode(SpanKernel kernel, int argument);
// `count` must be a multiple of Instruction::kBlock.
void RunInstructions(std::span<const Instruction> program, int64_t count);

// Sums pairwise, so that the error grows with the logarithm of `count`.
float VectorSum(const float* values, int64_t count);
double VectorSum(const double* values, int64_t count);

// The greatest of one value or more, or NaN if there is a NaN.
float VectorMax(const float* values, int64_t count);
double VectorMax(const double* values, int64_t count);

// Whether no value is NaN or infinite.
bool AllFinite(const float* values, int64_t count);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_VECTOR_MATH_H_
