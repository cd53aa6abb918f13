#include <cmath>
#include <map>

#include "gmock/gmock.h"
#include "secure/sharing/storage.h"
#include "tensor/autograd.h"
#include "tensor/functions.h"
#include "tests/secure/sharing/jointly.h"
#include "tests/tensor/arrays.h"

// A secret result is the plain one, or nothing is revealed.
namespace tributary {
namespace {

using Binary = std::function<Tensor(const Tensor&, const Tensor&)>;
using Named = std::map<std::string, Binary>;
using X = const Tensor&;

class RangeTest : public testing::TestWithParam<int> {
 protected:
  static absl::StatusOr<Tensors> Run(X a, X b, const Binary& function, int bits = 20) {
    return TryJointly(GetParam(), {a, b},
                      [&](const Tensors& x) { return Tensors{function(x[0], x[1])}; }, {bits});
  }

  static void ExpectRight(X a, X b, const Named& functions) {
    for (const auto& [name, function] : functions) {
      const absl::StatusOr<Tensors> found = Run(a, b, function);
      ASSERT_TRUE(found.ok()) << name << ": " << found.status();
      const Tensor wanted = function(a, b);
      const Tensor is_right = IsFloating(wanted.dtype()) ? IsClose(found->at(0), wanted, 1e-5, 1e-4)
                                                         : Equal(found->at(0), wanted);
      EXPECT_TRUE(All(is_right).As<bool>())
          << name << ": " << found->at(0).ToString() << " for " << wanted.ToString();
    }
  }

  static void ExpectFailure(X a, X b, const Named& functions, int bits = 20) {
    for (const auto& [name, function] : functions) {
      EXPECT_THAT(Run(a, b, function, bits).status().ToString(),
                  testing::HasSubstr("error[secret-range]"))
          << name;
    }
  }
};

TEST_P(RangeTest, StatisticsOfIncomesAreRight) {
  ExpectRight(Vector(kF64, {30000, 52000, 91000}), Vector(kF64, {1200, 800, 2500}),
              {{"std", [](X a, X) { return Std(a); }},
               {"dot", [](X a, X b) { return Matmul(a, b); }},
               {"norm", [](X a, X) { return linalg::VectorNorm(a); }},
               {"cosine", [](X a, X b) { return nn::CosineSimilarity(a, b, 0); }},
               {"layer norm", [](X a, X) { return nn::LayerNorm(a, {3}); }},
               {"hypot", [](X a, X b) { return Hypot(a, b); }}});
}

TEST_P(RangeTest, NormsNeedOnlyTheirResultsInRange) {
  ExpectRight(Vector(kF64, {30000, 52000, 2.5e9}), Vector(kF64, {1, -2e8, 0.5}),
              {{"std", [](X a, X) { return Std(a); }},
               {"norm", [](X a, X) { return linalg::VectorNorm(a); }},
               {"layer norm", [](X a, X) { return nn::LayerNorm(a, {3}); }},
               {"hypot", [](X a, X b) { return Hypot(a, b); }},
               {"huber", [](X a, X b) { return nn::HuberLoss(a, b); }}});
}

// The gradient of the variance is far below a unit.
TEST_P(RangeTest, GradientsThroughNormsAreWithinAFewUnits) {
  const Tensor x = Vector(kF64, {3000, 5200, 4100}), weights = Vector(kF64, {0.5, 4, 2});
  const Named functions = {{"layer norm", [](X a, X b) { return Sum(nn::LayerNorm(a, {3}) * b); }},
                           {"cosine", [](X a, X b) { return nn::CosineSimilarity(a, b, 0); }},
                           {"std", [](X a, X) { return Std(a); }}};
  for (const auto& [name, function] : functions) {
    const Binary gradient = [&function](X a, X b) {
      const Tensor leaf = a.Detach().set_requires_grad();
      return Grad(function(leaf, b), {leaf})[0];
    };
    const Tensor error = Run(x, weights, gradient).value()[0] - gradient(x, weights);
    EXPECT_LT(Max(Abs(error)).As<double>(), 2e-5) << name;
  }
}

TEST_P(RangeTest, OnlyTheTotalOfASumHasToBeInRange) {
  const Tensor incomes = Noise(kF64, {50'000}, 1, 0, 2e5);
  ExpectRight(incomes, incomes, {{"var", [](X a, X) { return Var(a); }}});
  const Tensor signs = AsType(Iota(1000) & 1, kF64) * 2 - 1;
  ExpectRight(Full({1000}, 0x1p39, kF64), signs * 0x1p39,
              {{"dot", [](X a, X b) { return Matmul(a, b); }},
               {"mean", [](X a, X) { return Mean(a); }},
               {"sum", [](X, X b) { return Sum(b); }},
               {"there and back", [](X a, X b) { return a + a + a + a + b - a - a - a - a; }}});
}

TEST_P(RangeTest, QuotientsAndPublicMatricesKeepTheirDigits) {
  ExpectRight(
      Vector(kF64, {1e11, 7e11, -3e9}), Vector(kF64, {1e11, 9e11, 1e12}),
      {{"secrets", [](X a, X b) { return a / b; }},
       {"public", [](X, X b) { return 5e11 / b; }},
       {"small matrix", [](X a, X) { return Matmul(a, Vector(kF64, {1e-9, 3e-8, 2e-7})); }},
       {"large matrix", [](X a, X b) { return Matmul(a - b, Vector(kF64, {1e15, 0, 0})); }},
       {"powers", [](X a, X) { return Pow(Minimum(Abs(a), 1e5), Vector(kF64, {2, 1, 0})); }},
       {"odd powers", [](X a, X b) { return Pow(Clip(a, -2, 2), Minimum(b, 3)); }}});
}

TEST_P(RangeTest, AnOverflowFailsEvenIfALaterStepWouldHideIt) {
  const Named functions = {
      {"product", [](X a, X b) { return a * b; }},
      {"scaled back", [](X a, X b) { return a * b / 1e20; }},
      {"times zero", [](X a, X b) { return a * b * 0; }},
      {"cancelled", [](X a, X b) { return a * b - b * a; }},
      {"compared", [](X a, X b) { return a * b > 0; }},
      {"clipped", [](X a, X b) { return Minimum(a * b, 1); }},
      {"saturated", [](X a, X b) { return Tanh(a * b); }},
      {"not chosen", [](X a, X b) { return Where(a < 0, a * b, 0); }},
      {"cubed", [](X a, X) { return Pow(a, 3); }},
      {"real power", [](X a, X) { return Pow(a, 2.5) > 0; }},
      {"sinh", [](X a, X) { return Sinh(Minimum(a, 40)); }},
      {"dot", [](X a, X b) { return Matmul(a, b); }},
      {"public dot", [](X a, X) { return Matmul(a, Full({2}, 0x1p50, kF64)); }},
      {"whole factor", [](X a, X) { return a * 0x1p32 * 0x1p-32; }},
      {"huge factor", [](X a, X) { return a * 0x1p100 * 0x1p-100; }},
      {"quotient", [](X a, X b) { return a / (b * 0 + 0x1p-18); }},
      {"public quotient", [](X, X b) { return 0x1p200 / b; }},
      {"whole quotient", [](X a, X) { return FloorDivide(a, 0x1p-18); }},
      {"conversion", [](X a, X) { return AsType(AsType(a, kI64) * 1024, kF64); }},
      {"public term", [](X a, X) { return a + 1e13; }},
      {"doubled",
       [](X a, X) {
         Tensor x = a;
         for (int i = 0; i < 130; ++i) x = x + x;
         return x;
       }},
      {"long sum", [](X a, X) { return Sum(BroadcastTo(a, {4096, 2})) > 0; }}};
  // Powers of two would wrap around to exactly zero.
  ExpectFailure(Vector(kF64, {1, 0x1p39}), Vector(kF64, {1, 0x1p39}), functions);
  ExpectFailure(Vector(kF64, {1e11, 3}), Vector(kF64, {1e11, 2}), functions);
}

TEST_P(RangeTest, WhatIsRevealedIsWithinTheExactRange) {
  const Tensor top = Vector(kF64, {0x1p40 - 1});
  ExpectRight(top, Vector(kF64, {0.5}), {{"sum", [](X a, X b) { return a + b; }}});
  ExpectFailure(
      top, Vector(kF64, {1e9}),
      {{"sum", [](X a, X b) { return a + b; }}, {"negative", [](X a, X b) { return -a - b; }}});
}

TEST_P(RangeTest, ADotProductCannotWrapAroundTheWholeRing) {
  for (const int bits : {8, 20, 28}) {
    // In the ring each term is 2^118, and each result 2^128.
    const Tensor x = Full({1, 4, 16, 16}, std::ldexp(1.0, 59 - bits), kF64);
    ExpectFailure(x, x,
                  {{"dot", [](X a, X b) { return Matmul(Flatten(a), Flatten(b)); }},
                   {"convolution", [](X a, X b) { return nn::Conv2d(a, b); }}},
                  bits);
  }
}

TEST_P(RangeTest, OneBadElementAmongManyIsFound) {
  const Tensor x = Where(Equal(Iota(600'000), 300'001), 2e6, Noise(kF64, {600'000}, 1));
  ExpectFailure(x, x, {{"product", [](X a, X b) { return Narrow(a * b, 0, 0, 1); }}});
}

TEST_P(RangeTest, MasksKeepTheirInfinities) {
  const Tensor scores = Noise(kF64, {2, 6}, 1, -5, 5);
  for (const double hidden : {-kInf, -3.4e38, -1e20, -1e15, -3e12, -1e12, -1e9}) {
    SCOPED_TRACE(hidden);
    const Tensor causal = Where(Iota(6) < 4, Zeros({}, kF64), hidden);
    const Tensor padding = Where(Equal(Iota(6), 1) | Equal(Iota(6), 5), hidden, Zeros({}, kF64));
    ExpectRight(
        scores, Noise(kF64, {2, 6}, 2, 0.5, 2),
        {{"two masks", [&](X a, X) { return nn::Softmax(a + causal + padding); }},
         {"scaled", [&](X a, X) { return nn::Softmax((a + causal) / 0.3); }},
         {"secret mask", [&](X a, X b) { return Max(Where(b > 1, a, hidden) + causal, 1) > 0; }},
         {"logsumexp", [&](X a, X) { return LogSumExp(a + causal, 1); }},
         {"sigmoid", [&](X a, X) { return nn::Sigmoid(a - causal); }},
         {"softplus", [&](X a, X) { return nn::Softplus(a + causal); }},
         {"gradient", [&](X a, X b) {
            const Tensor x = a.Detach().set_requires_grad();
            return Grad(Sum(nn::Softmax(x + causal) * b), {x})[0];
          }}});
  }
  const Tensor mask = Where(Iota(6) < 4, Zeros({}, kF64), -kInf);
  ExpectRight(scores, Noise(kF64, {2, 6}, 2, 0.5, 2),
              {{"revealed", [&](X a, X) { return (a + mask + mask) * -0.5; }},
               {"product", [&](X a, X b) { return (a + mask) * b; }},
               {"quotient", [&](X a, X b) { return (a + mask) / b; }},
               {"inverse", [&](X a, X b) { return a / (b + mask); }},
               {"equal", [&](X a, X) { return Equal(a + mask + mask, -kInf); }},
               {"above", [&](X a, X b) { return a + mask > b + mask; }},
               {"isinf", [&](X a, X) { return IsInf(a + mask); }}});
  ExpectFailure(scores, scores,
                {{"dot", [&](X a, X b) { return Matmul(a + mask, MatrixTranspose(b)); }},
                 {"huge factor", [&](X a, X) { return Minimum(a, kInf) * 1e20 / 1e20; }},
                 {"many factors",
                  [&](X a, X) { return Minimum(a, kInf) * 1e4 * 1e4 * 1e4 * 1e4 * 1e4 * 1e4 > 0; }},
                 {"beside them", [&](X a, X) { return (a + mask) * 1e14; }}});
}

TEST_P(RangeTest, AnInt64IsRightAfterItHasWrappedAround) {
  const Tensor a = Tensor::Of<int64_t>({4}, {(1LL << 61) + 12345, -(1LL << 61), 3'037'000'500, 7});
  ExpectRight(a, Tensor::Of<int64_t>({4}, {3, 4, 3'037'000'500, -9}),
              {{"less", [](X x, X y) { return x * y < x; }},
               {"maximum", [](X x, X y) { return Maximum(x * y, -x * 3); }},
               {"abs", [](X x, X y) { return Abs(x * y) < 0; }},
               {"quotient", [](X x, X y) { return FloorDivide(x * y, 1000); }},
               {"remainder", [](X x, X y) { return Remainder(x * y, 1'000'003) < 500'000; }},
               {"shift", [](X x, X y) { return BitwiseRightShift(x * y, 63); }},
               {"bits", [](X x, X y) { return BitwiseXor(x * y, x); }}});
  ExpectFailure(a, a, {{"secret divisor", [](X x, X y) { return FloorDivide(x * 3, y); }}});
}

TEST_P(RangeTest, AnIndexOutsideItsAxisFails) {
  for (const double index : {3, -4}) {
    ExpectFailure(Vector(kF64, {5, 6, 7}), Vector(kI64, {0, index}),
                  {{"take", [](X a, X i) { return Take(a, i, 0); }},
                   {"scatter", [](X a, X i) { return Scatter(a, i, 1, 0, true); }},
                   {"label", [](X a, X i) { return nn::CrossEntropy(Stack({a, a}), i); }}});
  }
}

TEST_P(RangeTest, StoredSharesComeBackWhole) {
  const Tensor x = Vector(kF64, {-0x1p40 + 1, -2.5, 0, 0x1p40 - 1});
  const auto again = [](X value) {
    return value.is_dense() ? value : secret::Restore(secret::Store(value), value.dtype());
  };
  ExpectRight(x, Vector(kI64, {-0x1p61, -1, 0, 77}),
              {{"floats", [&](X a, X) { return again(a) * 0.5; }},
               {"infinities", [&](X a, X b) { return again(Where(b < 0, a, kInf)) * -0.5; }},
               {"integers", [&](X, X b) { return again(b * 5) < 0; }},
               {"booleans", [&](X a, X b) { return Where(again(b < 0), a, 1); }}});
  ExpectFailure(x, x, {{"sum", [&](X a, X b) { return again(a + b + a + b) > 0; }}});
}

// Two parties truncate and check in a way of their own.
INSTANTIATE_TEST_SUITE_P(Parties, RangeTest, testing::Values(2, 3));

}  // namespace
}  // namespace tributary
