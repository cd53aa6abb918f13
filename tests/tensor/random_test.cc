#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "tensor/core_functions.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

constexpr int64_t kDraws = 50'001;

Tensor Draw(const char* name, const std::vector<Argument>& arguments, int key = 1) {
  return Eval(name, arguments, {{"key", Key{key}}});
}

// Within five standard errors, where `variance` is that of the power.
void ExpectMoment(const Tensor& x, int power, double mean, double variance) {
  double sum = 0;
  for (const double value : Values(x)) sum += std::pow(value, power);
  EXPECT_NEAR(sum / kDraws, mean, 5 * std::sqrt(variance / kDraws)) << "power " << power;
}

// The mean and the variance, each within five standard errors that the sample itself gives.
void ExpectMeanAndVariance(const Tensor& x, double mean, double variance) {
  ExpectMoment(x, 1, mean, variance);
  double fourth = 0;
  for (const double value : Values(x)) fourth += std::pow(value - mean, 4) / kDraws;
  ExpectMoment(AsType(x, kF64) - mean, 2, variance, fourth - variance * variance);
}

TEST(RandomTest, EachDistributionHasItsMeanAndVariance) {
  constexpr double kPi = std::numbers::pi;
  const Tensor weights = Vector(kF64, {0.1, 0, 0.6, 0.3});
  ExpectMeanAndVariance(Draw("random.exponential", {kDraws}), 1, 1);
  ExpectMeanAndVariance(Draw("random.laplace", {kDraws}), 0, 2);
  ExpectMeanAndVariance(Draw("random.gumbel", {kDraws}), std::numbers::egamma, kPi * kPi / 6);
  ExpectMeanAndVariance(Draw("random.bernoulli", {0.3, kDraws}), 0.3, 0.21);
  ExpectMeanAndVariance(Draw("random.beta", {2.0, 0.5, kDraws}), 0.8, 1 / (6.25 * 3.5));
  ExpectMeanAndVariance(Draw("random.categorical", {Log(weights), -1, kDraws}), 2.1, 0.69);
  ExpectMeanAndVariance(Draw("random.choice", {4, kDraws, true, weights}), 2.1, 0.69);
  ExpectMeanAndVariance(Take(Draw("random.dirichlet", {Vector(kF64, {1, 2, 3}), kDraws}), 0, 1),
                        1.0 / 6, 5.0 / 36 / 7);
  for (const double parameter : {0.05, 1.0, 7.5, 300.0, 1e9}) {
    SCOPED_TRACE(parameter);
    ExpectMeanAndVariance(Draw("random.gamma", {parameter, kDraws, kF64}), parameter, parameter);
    ExpectMeanAndVariance(Draw("random.poisson", {parameter, kDraws}), parameter, parameter);
  }
}

TEST(RandomTest, ATruncatedNormalHasItsMomentsInTheMiddleAndFarOut) {
  const auto density = [](double x) {
    return std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
  };
  const auto above = [](double x) { return std::erfc(x / std::numbers::sqrt2) / 2; };
  for (const auto& [low, high] :
       {std::pair{-2.0, 2.0}, {-0.1, 0.7}, {1.0, 99.0}, {8.0, 8.1}, {-4.0, -1.0}}) {
    const double mass = above(low) - above(high);
    const double mean = (density(low) - density(high)) / mass;
    const Tensor x = Draw("random.truncated_normal", {low, high, kDraws, kF64});
    ExpectMeanAndVariance(x, mean,
                          1 + (low * density(low) - high * density(high)) / mass - mean * mean);
    EXPECT_GE(std::ranges::min(Values(x)), low);
    EXPECT_LE(std::ranges::max(Values(x)), high);
  }
}

TEST(RandomTest, ParametersThatNoDistributionHasFail) {
  EXPECT_ERROR("value", Draw("random.gamma", {0.0}));
  EXPECT_ERROR("value", Draw("random.poisson", {kNan}));
  EXPECT_ERROR("value", Draw("random.truncated_normal", {1.0, 1.0}));
  EXPECT_ERROR("value", Draw("random.bernoulli", {1.5}));
  EXPECT_ERROR("value", Draw("random.choice", {2, 3, false}));
}

TEST(RandomTest, FloatsHaveTheirMomentsAndRange) {
  for (const DType dtype : {kF32, kF64}) {
    const Tensor uniform = Draw("random.uniform", {kDraws, dtype});
    const Tensor normal = Draw("random.normal", {kDraws, dtype});
    EXPECT_EQ(uniform.spec(), (TensorSpec{dtype, {kDraws}}));
    EXPECT_EQ(normal.spec(), uniform.spec());
    EXPECT_GE(std::ranges::min(Values(uniform)), 0);
    EXPECT_LT(std::ranges::max(Values(uniform)), 1);
    ExpectMoment(uniform, 1, 1.0 / 2, 1.0 / 12);
    ExpectMoment(uniform, 2, 1.0 / 3, 4.0 / 45);
    ExpectMoment(normal, 1, 0, 1);
    ExpectMoment(normal, 2, 1, 2);
    ExpectMoment(normal, 4, 3, 96);
  }
  EXPECT_ERROR("type", Draw("random.normal", {3, kI32}));
}

TEST(RandomTest, IntegersCoverAHalfOpenRange) {
  const Tensor x = Draw("random.integers", {-2, 3, kDraws});
  EXPECT_EQ(std::ranges::min(Values(x)), -2);
  EXPECT_EQ(std::ranges::max(Values(x)), 2);
  ExpectMoment(x, 1, 0, 2);
  ExpectMoment(Draw("random.integers", {kInt64Min, kInt64Max, kDraws}), 1, 0, 0x1p128 / 12);
  EXPECT_TRUE(Same(Draw("random.integers", {4, 5}), Strong(4)));
  EXPECT_ERROR("arithmetic", Draw("random.integers", {4, 4}));
}

TEST(RandomTest, APermutationHoldsEachIndexOnce) {
  for (const int64_t size : {0, 1, 17, 1025}) {
    std::vector<double> order = Values(Draw("random.permutation", {size}));
    EXPECT_EQ(std::ranges::is_sorted(order), size < 2);
    std::ranges::sort(order);
    EXPECT_EQ(order, Values(Counting(kI64, {size})));
  }
}

TEST(RandomTest, TheKeyAloneDecidesADraw) {
  for (const char* name : {"random.uniform", "random.normal", "random.permutation"}) {
    EXPECT_TRUE(Identical(Draw(name, {17}, 5), Draw(name, {17}, 5))) << name;
    EXPECT_FALSE(Identical(Draw(name, {17}, 5), Draw(name, {17}, 6))) << name;
  }
  EXPECT_FALSE(Identical(FoldKey(Tensor(1), Tensor(2)), FoldKey(Tensor(2), Tensor(1))));
}

TEST(RandomTest, DropoutKeepsTheMean) {
  const Tensor ones = Full({kDraws}, 1, kF32);
  const Tensor dropped = Draw("nn.dropout", {ones, 0.75});
  EXPECT_TRUE(std::ranges::all_of(Values(dropped), [](double x) { return x == 0 || x == 4; }));
  ExpectMoment(dropped, 1, 1, 3);
  EXPECT_TRUE(Same(Draw("nn.dropout", {ones, 0}), ones));
  EXPECT_TRUE(Same(Draw("nn.dropout", {ones, 1.0}), ZerosLike(ones)));
  EXPECT_TRUE(Same(Draw("nn.dropout", {ones, 0.5, false}), ones));
  EXPECT_ERROR("call", Draw("nn.dropout", {ones, 1.5}));
}

}  // namespace
}  // namespace tributary
