#include "tensor/autograd/derivative.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/op_table.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/samples.h"

namespace tributary {
namespace {

// The central difference of the result's inner product with `g`, in each element of one operand.
std::vector<double> Differences(const Op& op, const Sample& sample, int operand, const Tensor& g) {
  constexpr double kStep = 1e-6;
  const Tensor& x = sample.operands[operand];
  const std::vector<double> weights = Values(g);
  const auto moved = [&](int64_t element, double step) {
    std::vector<double> values = Values(x);
    values[element] += step;
    Tensors operands = sample.operands;
    operands[operand] = Array(kF64, x.dims(), values);
    const std::vector<double> y = Values(Apply(op, operands, sample.attributes));
    return std::inner_product(y.begin(), y.end(), weights.begin(), 0.0);
  };
  std::vector<double> slopes(x.size());
  for (int64_t i = 0; i < x.size(); ++i)
    slopes[i] = (moved(i, kStep) - moved(i, -kStep)) / (2 * kStep);
  return slopes;
}

bool HasDerivative(const std::string& op, const Tensor& x, int operand) {
  return IsFloating(x.dtype()) && !(op == "ops.polygamma" && operand == 0);
}

// The result's tangent along one element of one operand, in its inner product with `g`.
double Slope(const Op& op, const Sample& sample, const Tensor& result, int operand, int64_t element,
             const Tensor& g) {
  const Tensor& x = sample.operands[operand];
  std::vector<double> direction(x.size());
  direction[element] = 1;
  Tensors tangents(sample.operands.size());
  tangents[operand] = Array(kF64, x.dims(), direction);
  const Tensor tangent = PushForward(op, {sample.operands, sample.attributes, result}, tangents);
  EXPECT_EQ(tangent.spec(), result.spec().With(result.dims()));
  return std::inner_product(g.data<double>(), g.data<double>() + g.size(), tangent.data<double>(),
                            0.0);
}

bool HasRuleInFloat64(const Op& op) {
  return op.primitive && op.primitive->pullback != nullptr && !op.primitive->evaluate &&
         !op.primitive->traits.sees_16_bits;
}

TEST(DerivativeTest, EveryRuleAgreesWithFiniteDifferencesInEachElement) {
  for (const auto& [name, op] : OpTable::Get().ops()) {
    if (!HasRuleInFloat64(op)) continue;
    int checked = 0;
    for (const Sample& sample : SamplesOf(name)) {
      const Tensor result = Apply(op, sample.operands, sample.attributes);
      const Tensor g = Noise(kF64, result.dims(), 99);
      for (int i = 0; i < std::ssize(sample.operands); ++i) {
        const Tensor& x = sample.operands[i];
        if (!HasDerivative(name, x, i)) continue;
        SCOPED_TRACE(testing::Message()
                     << name << ", operand " << i << ", " << x.spec().ToString());
        const Tensor cotangent = PullBack(op, {sample.operands, sample.attributes, result}, i, g);
        ASSERT_EQ(cotangent.spec(), x.spec().With(x.dims()));
        const std::vector<double> expected = Differences(op, sample, i, g);
        for (int64_t k = 0; k < x.size(); ++k, ++checked) {
          const double tolerance = 1e-7 * std::max(1.0, std::abs(expected[k]));
          EXPECT_NEAR(cotangent.data<double>()[k], expected[k], tolerance);
          EXPECT_NEAR(Slope(op, sample, result, i, k, g), expected[k], tolerance);
        }
      }
    }
    EXPECT_GT(checked, 0) << name << " has a pullback but no sample";
  }
}

TEST(DerivativeTest, APrimitiveThatIsSaidToBeFlatIs) {
  for (const auto& [name, op] : OpTable::Get().ops()) {
    if (!op.primitive || !op.primitive->piecewise_constant) continue;
    for (const Sample& sample : SamplesOf(name)) {
      const Tensor result = Apply(op, sample.operands, sample.attributes);
      if (sample.operands[0].dtype() != kF64 || !IsFloating(result.dtype())) continue;

      if (name == "stop_gradient") continue;
      for (const double slope : Differences(op, sample, 0, Noise(kF64, result.dims(), 99))) {
        EXPECT_EQ(slope, 0) << name;
      }
    }
  }
}

// The gradient of the sum of the result.
Tensor Gradient(const char* name, const Tensors& operands, int operand,
                const Attributes& attributes = {}) {
  const Op& op = *OpTable::Get().Find(name);
  const Tensor result = Apply(op, operands, attributes);
  const Tensor ones = Tabulate(result.dtype(), result.dims(), [](const Dims&) { return 1; });
  return PullBack(op, {operands, attributes, result}, operand, ones);
}

TEST(DerivativeTest, KinksFollowPyTorch) {
  const Tensor x = Vector(kF32, {-1, 0, 2, 2});
  const Tensor zeros = Vector(kF32, {0, 0, 0, 0});
  EXPECT_TRUE(Close(Gradient("nn.relu", {x}, 0), Vector(kF32, {0, 0, 1, 1})));
  EXPECT_TRUE(Close(Gradient("abs", {x}, 0), Vector(kF32, {-1, 0, 1, 1})));
  EXPECT_TRUE(Close(Gradient("maximum", {x, zeros}, 0), Vector(kF32, {0, 0.5, 1, 1})));
  EXPECT_TRUE(Close(Gradient("ops.max", {x}, 0, {Dims{0}}), Vector(kF32, {0, 0, 0.5, 0.5})));
  EXPECT_TRUE(Close(Gradient("ops.pow", {x, zeros}, 0), zeros));
  EXPECT_TRUE(
      Close(Gradient("ops.pow", {x, Array(kF32, {}, {3})}, 0), Vector(kF32, {3, 0, 12, 12})));
  EXPECT_TRUE(Close(Gradient("ops.pow", {zeros, x + 2}, 1), zeros));
}

TEST(DerivativeTest, ACotangentHasItsOperandsDType) {
  EXPECT_TRUE(Same(Gradient("ops.cast", {Vector(kF32, {5})}, 0, {kF64, false}), Vector(kF32, {1})));
  for (const auto& [name, op] : OpTable::Get().ops()) {
    if (!HasRuleInFloat64(op)) continue;
    const Sample sample = SamplesOf(name).at(0);
    Tensors narrow = sample.operands;
    for (Tensor& x : narrow) x = x.dtype() == kF64 ? AsType(x, kF32) : x;
    for (int i = 0; i < std::ssize(narrow); ++i) {
      if (!HasDerivative(name, narrow[i], i)) continue;
      EXPECT_TRUE(
          Close(Gradient(name.c_str(), narrow, i, sample.attributes),
                AsType(Gradient(name.c_str(), sample.operands, i, sample.attributes), kF32)))
          << name;
    }
  }
}

}  // namespace
}  // namespace tributary
