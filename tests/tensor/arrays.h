#ifndef TRIBUTARY_TESTS_TENSOR_ARRAYS_H_
#define TRIBUTARY_TESTS_TENSOR_ARRAYS_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensor/tensor.h"

// Makes, reads and compares arrays one element at a time, without any op.
namespace tributary {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr int64_t kInt64Max = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kInt64Min = std::numeric_limits<int64_t>::min();

inline constexpr DType kF32 = DType::kFloat32;
inline constexpr DType kF64 = DType::kFloat64;
inline constexpr DType kI32 = DType::kInt32;
inline constexpr DType kI64 = DType::kInt64;
inline constexpr DType kU8 = DType::kUint8;

// Strings hold the values' digits.
Tensor Array(DType dtype, const Dims& dims, const std::vector<double>& values);
Tensor Vector(DType dtype, const std::vector<double>& values);
Tensor Tabulate(DType dtype, const Dims& dims, const std::function<double(const Dims&)>& element);
// Each element is its own row-major position.
Tensor Counting(DType dtype, const Dims& dims);
// Uniform between `low` and `high`.
Tensor Noise(DType dtype, const Dims& dims, uint64_t seed, double low = -1, double high = 1);
// Whole numbers from 0 to 7, on which every order of summation is exact.
Tensor Digits(DType dtype, const Dims& dims, uint64_t seed);

// In row-major order.
void ForEachIndex(const Dims& dims, const std::function<void(const Dims&)>& visit);
// The row-major position of `index` in an array that is broadcast from `dims`.
int64_t Offset(const Dims& dims, const Dims& index);
double At(const Tensor& x, const Dims& index);
std::vector<double> Values(const Tensor& x);

// The same spec and elements, where NaN equals NaN and the zeros differ.
testing::AssertionResult Same(const Tensor& actual, const Tensor& expected);
// The same spec, and elements within a few roundings of the larger of one and their magnitude.
testing::AssertionResult Close(const Tensor& actual, const Tensor& expected);

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_TENSOR_ARRAYS_H_
