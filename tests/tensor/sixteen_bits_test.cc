#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "gtest/gtest.h"
#include "tensor/functions.h"
#include "tests/tensor/arrays.h"

namespace tributary {
namespace {

using enum DType;

// The value of each pattern of bits below infinity, from the definition of the format.
std::vector<double> PositiveValues(int fraction_bits, int bias) {
  std::vector<double> values;
  for (int exponent = 0; exponent <= 2 * bias; ++exponent) {
    for (int fraction = 0; fraction < 1 << fraction_bits; ++fraction) {
      values.push_back(std::ldexp(fraction + (exponent > 0 ? 1 << fraction_bits : 0),
                                  std::max(exponent, 1) - bias - fraction_bits));
    }
  }
  return values;
}

void CheckConversions(DType dtype, int fraction_bits, int bias) {
  const std::vector<double> values = PositiveValues(fraction_bits, bias);
  std::vector<uint16_t> bits(values.size());
  std::iota(bits.begin(), bits.end(), 0);
  const Tensor all = Tensor::FromMemory(dtype, {std::ssize(bits)}, bits.data(), nullptr);
  EXPECT_TRUE(Same(AsType(all, kF32), Vector(kF32, values)));
  EXPECT_EQ(LimitsOf(dtype).max, values.back());

  std::vector<double> given = {kInf, kNan, -0.0}, nearest = given;
  for (size_t i = 0; i + 1 < values.size(); ++i) {
    const auto middle = static_cast<float>((values[i] + values[i + 1]) / 2);
    given.insert(given.end(),
                 {std::nextafter(middle, 0.0F), -middle, std::nextafter(middle, INFINITY)});
    nearest.insert(nearest.end(), {values[i], -values[i + i % 2], values[i + 1]});
  }
  for (const DType from : {kF32, kF64})
    EXPECT_TRUE(Same(AsType(AsType(Vector(from, given), dtype), kF64), Vector(kF64, nearest)));
}

TEST(SixteenBitsTest, EveryBfloat16ConvertsExactlyAndTiesRoundToEven) {
  CheckConversions(kBFloat16, 7, 127);
}

TEST(SixteenBitsTest, EveryFloat16ConvertsExactlyAndTiesRoundToEven) {
  CheckConversions(kFloat16, 10, 15);
}

TEST(SixteenBitsTest, ReductionsRoundOnlyTheirResult) {
  EXPECT_TRUE(Same(Sum(Ones({4096}, kBFloat16)), Array(kBFloat16, {}, {4096})));
  const Tensor large = Vector(kFloat16, {60000, 60000, 56000, 56000});
  EXPECT_TRUE(Same(Mean(large), Array(kFloat16, {}, {58000})));
  EXPECT_TRUE(Same(nn::LayerNorm(large, {4}), Vector(kFloat16, {1, 1, -1, -1})));
}

TEST(SixteenBitsTest, APythonNumberKeepsItsDigitsUnlessItIsCompared) {
  EXPECT_TRUE(Same(Vector(kFloat16, {40000}) / 80000, Vector(kFloat16, {0.5})));
  EXPECT_TRUE(Equal(Vector(kBFloat16, {0.1}), 0.1).As<bool>());
}

TEST(SixteenBitsTest, AProductHasTheGradientsOfOneInFloat32) {
  for (const DType dtype : {kBFloat16, kFloat16, kF32}) {
    Tensor a = Digits(kBFloat16, {3, 2}, 1).set_requires_grad(),
           b = Digits(dtype, {4, 2}, 2).set_requires_grad();
    const Tensor g = Digits(kF32, {3, 4}, 3);
    Sum(nn::Linear(a, b) * g).Backward();
    EXPECT_TRUE(Same(a.grad(), AsType(Matmul(g, AsType(b.Detach(), kF32)), kBFloat16)));
    EXPECT_TRUE(
        Same(b.grad(), AsType(Matmul(MatrixTranspose(g), AsType(a.Detach(), kF32)), dtype)));
  }
}

TEST(SixteenBitsTest, UniformDrawsStayBelowOne) {
  for (const DType dtype : {kBFloat16, kFloat16}) {
    const Tensor draws = random::Uniform(Shape{100000}, dtype, 0, 1, {Tensor::Scalar<int64_t>(1)});
    EXPECT_EQ(draws.dtype(), dtype);
    EXPECT_EQ(Max(draws).As<double>(), 1 - LimitsOf(dtype).epsilon / 2);
  }
}

}  // namespace
}  // namespace tributary
