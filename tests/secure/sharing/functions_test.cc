#include "tensor/functions.h"

#include <cmath>
#include <numbers>

#include "gmock/gmock.h"
#include "tensor/autograd.h"
#include "tests/secure/sharing/jointly.h"
#include "tests/tensor/arrays.h"

// Each real function and its gradient against the plain one, over the domain and within the error
// that docs/secrets.md states.
namespace tributary {
namespace {

using testing::HasSubstr;

constexpr int64_t kPoints = 1500;

struct Format {
  double unit() const { return std::ldexp(1.0, -bits); }
  double largest() const { return std::nextafter(secret::ValueLimit(bits), 0.0) - unit(); }

  int parties;
  int bits;
};

class FunctionTest : public testing::TestWithParam<Format> {
 protected:
  // Inputs are on the grid, so that both sides start from the same numbers.
  static Tensor OnGrid(const Tensor& x) { return Round(x / GetParam().unit()) * GetParam().unit(); }
  static Tensor Between(double low, double high, uint64_t seed = 1) {
    return OnGrid(Concat({Vector(kF64, {low, high}), Noise(kF64, {kPoints - 2}, seed, low, high)}));
  }
  // Evenly over the orders of magnitude, and around each power of two.
  static Tensor Magnitudes(double low, double high, uint64_t seed = 2) {
    const Tensor exponents = Noise(kF64, {kPoints / 3}, seed, std::log2(low), std::log2(high));
    const Tensor powers = Pow(2.0, Round(exponents));
    return OnGrid(
        Clip(Concat({Pow(2.0, exponents), powers, powers - GetParam().unit()}), low, high));
  }
  static Tensor Signed(const Tensor& x, uint64_t seed = 3) {
    return x * Sign(Noise(kF64, x.dims(), seed));
  }
  static Tensor Anything() {
    return Concat({Signed(Magnitudes(GetParam().unit(), GetParam().largest())), Between(-25, 25),
                   Between(-2, 2), Zeros({1}, kF64)});
  }

  static Tensors Secretly(const Tensors& inputs, const OnTensors& function) {
    return Jointly(GetParam().parties, inputs, function, {GetParam().bits});
  }

  // Within `units`, a millionth of the value, and `more`.
  static void ExpectNear(const Tensor& found, const Tensor& wanted, double units,
                         const Tensor& more = 0) {
    const Tensor allowed = units * GetParam().unit() + 1e-6 * Abs(wanted) + more;
    const Tensor excess = Flatten(Abs(found - wanted) / allowed);
    const Tensor worst = ArgMax(excess);
    EXPECT_LE(excess[worst].As<double>(), 1) << "found " << Flatten(found)[worst].ToString()
                                             << " for " << Flatten(wanted)[worst].ToString();
  }

  using Unary = std::function<Tensor(const Tensor&)>;
  static Tensor Secretly(const Tensor& x, const Unary& function) {
    return Secretly({x}, [&](const Tensors& s) { return Tensors{function(s[0])}; })[0];
  }
  static void ExpectAgreement(const Tensor& x, const Unary& function, double units,
                              const Tensor& more = 0) {
    ExpectNear(Secretly(x, function), function(x), units, more);
  }
  static Unary Derivative(const Unary& function) {
    return [function](const Tensor& x) {
      const Tensor leaf = x.Detach().set_requires_grad();
      return Grad(Sum(function(leaf)), {leaf})[0];
    };
  }
};

// The error that the polynomials leave, whatever the fraction bits.
constexpr double kPolynomialError = 3e-7;

TEST_P(FunctionTest, SumsAndComparisonsAreExactOverTheWholeRange) {
  const Tensor a = Anything();
  const Tensor any = Where(Equal(Remainder(Iota(a.size()), 5), 0), a, Flip(a));
  const Tensor b = Where(Abs(a - any) > GetParam().largest(), -any, any);
  const OnTensors function = [](const Tensors& x) {
    return Tensors{x[0] < x[1],        x[0] <= x[1],        Equal(x[0], x[1]),
                   x[0] > 0.5,         Maximum(x[0], x[1]), Minimum(x[0], 3),
                   nn::Relu(x[0]) + 0, Abs(x[0]),           Sign(x[0]) + 0,
                   x[0] - x[1],        Floor(x[0]) + 0,     Where(x[0] < x[1], x[0], -x[1] + 0)};
  };
  const Tensors wanted = function({a, b});
  const Tensors found = Secretly({a, b}, function);
  for (size_t i = 0; i < wanted.size(); ++i)
    EXPECT_TRUE(All(Equal(found[i], wanted[i])).As<bool>()) << i;
}

TEST_P(FunctionTest, AProductIsWithinOneUnit) {
  const double limit = GetParam().largest() * 0.999;
  const Tensor a = Signed(Magnitudes(GetParam().unit(), limit));
  const Tensor b =
      Trunc(limit * Noise(kF64, a.dims(), 4) / Maximum(Abs(a), 1) / GetParam().unit()) *
      GetParam().unit();
  const Tensor found = Secretly({a, b}, [](const Tensors& x) { return Tensors{x[0] * x[1]}; })[0];
  EXPECT_TRUE(All(Abs(found - a * b) <= GetParam().unit() + 1e-15 * Abs(a * b)).As<bool>());
}

TEST_P(FunctionTest, APublicFactorIsNotRounded) {
  const Tensor x = Anything();
  const Tensor factors = Signed(Pow(10.0, Noise(kF64, x.dims(), 5, -15, 0)));
  ExpectAgreement(x, [&](const Tensor& s) { return s * factors; }, 1);
  ExpectAgreement(x, [](const Tensor& s) { return s / 3e7; }, 1);
  ExpectAgreement(OnGrid(x / 1000), [](const Tensor& s) { return s * -999.25; }, 1);
}

TEST_P(FunctionTest, Division) {
  const Format format = GetParam();
  const Tensor b = Signed(Magnitudes(format.unit(), format.largest()));
  const Tensor any = Signed(Magnitudes(format.unit(), format.largest(), 6), 7);
  const Tensor a = Where(Abs(any / b) < format.largest(), any, 1);
  ExpectNear(Secretly({a, b}, [](const Tensors& x) { return Tensors{x[0] / x[1]}; })[0], a / b, 2);
  ExpectAgreement(b, [](const Tensor& s) { return 1 / s; }, 2);
  ExpectAgreement(b, [&](const Tensor& s) { return a / s; }, 2);
  ExpectNear(Secretly(Zeros({1}, kF64), [](const Tensor& s) { return -3 / s; }), -3 / format.unit(),
             2);
}

TEST_P(FunctionTest, RootAndLogarithm) {
  const Format format = GetParam();
  const Tensor x = Magnitudes(format.unit(), format.largest());
  const Unary root = [](const Tensor& s) { return Sqrt(s); };
  const Unary log = [](const Tensor& s) { return Log(s); };
  ExpectAgreement(x, root, 2);
  ExpectAgreement(x, log, 2, kPolynomialError);
  ExpectAgreement(x, Derivative(log), 2);
  // An error in the root grows by its derivative's derivative.
  ExpectAgreement(x, Derivative(root), 2, format.unit() / x);
  const Tensor outside = Vector(kF64, {0, -format.unit(), -1000});
  EXPECT_TRUE(Same(Secretly(outside, root), Zeros({3}, kF64)));
  ExpectNear(Secretly(outside, log), Full({3}, std::log(format.unit()), kF64), 2, kPolynomialError);
}

TEST_P(FunctionTest, ExpSaturatesAtBothEnds) {
  const double largest = secret::ValueLimit(GetParam().bits);
  const Tensor x = Concat({Anything(), Between(-30, 40)});
  const Unary exp = [](const Tensor& s) { return Exp(s); };
  const Tensor wanted = Minimum(Exp(x), largest);
  ExpectNear(Secretly(x, exp), wanted, 2, wanted * 1e-6);
  ExpectNear(Secretly(x, Derivative(exp)), wanted, 2, wanted * 1e-6);
}

TEST_P(FunctionTest, BoundedFunctionsHoldEverywhere) {
  const std::map<std::string, Unary> functions = {
      {"sigmoid", [](const Tensor& s) { return nn::Sigmoid(s); }},
      {"tanh", [](const Tensor& s) { return Tanh(s); }},
      {"softplus", [](const Tensor& s) { return nn::Softplus(s); }}};
  for (const auto& [name, function] : functions) {
    SCOPED_TRACE(name);
    ExpectAgreement(Anything(), function, 2, kPolynomialError);
    ExpectAgreement(Anything(), Derivative(function), 6, 3 * kPolynomialError);
  }
  const Unary erf = [](const Tensor& s) { return Erf(s); };
  ExpectAgreement(Anything(), erf, 2, kPolynomialError);
  // Its rule squares the argument.
  const double root = 0.99 * std::sqrt(GetParam().largest());
  ExpectAgreement(Concat({Between(-root, root), Between(-5, 5)}), Derivative(erf), 6,
                  kPolynomialError);
}

TEST_P(FunctionTest, Angles) {
  const Unary sin = [](const Tensor& s) { return Sin(s); };
  const Tensor x = Concat({Between(-7, 7), Signed(Magnitudes(1, 1e9))});
  ExpectAgreement(x, sin, 2, kPolynomialError);
  ExpectAgreement(x, Derivative(sin), 3, kPolynomialError);
  const Tensors point = {Between(-50, 50), Between(-50, 50, 9)};
  const OnTensors angle = [](const Tensors& s) { return Tensors{Atan2(s[0], s[1])}; };
  ExpectNear(Secretly(point, angle)[0], angle(point)[0], 5, 1e-6);
}

TEST_P(FunctionTest, SoftmaxTakesAnyScoresAndAMask) {
  const Tensor scores = Reshape(Concat({Between(-5, 5), Between(-1e9, 1e9)}), {-1, 10});
  const Tensor mask = Iota(10) < 7;
  const Unary softmax = [&](const Tensor& s) { return nn::Softmax(Where(mask, s, -kInf)); };
  ExpectAgreement(scores, softmax, 12, 4e-6);
  ExpectAgreement(scores, [](const Tensor& s) { return nn::LogSoftmax(s); }, 12, 4e-6);
  EXPECT_TRUE(
      Same(Secretly(scores, [](const Tensor& s) { return ArgMax(s, 1); }), ArgMax(scores, 1)));
  EXPECT_TRUE(Same(Secretly(scores, [&](const Tensor& s) { return Where(mask, s, -kInf); }),
                   Where(mask, scores, -kInf)));
}

INSTANTIATE_TEST_SUITE_P(Secret, FunctionTest,
                         testing::Values(Format{2, 20}, Format{3, 20}, Format{5, 20}, Format{8, 20},
                                         Format{2, 8}, Format{2, 15}, Format{3, 28}),
                         [](const auto& test) {
                           return absl::StrCat(test.param.parties, "Parties", test.param.bits,
                                               "Bits");
                         });

// Two parties truncate in a way of their own.
class TruncationTest : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Parties, TruncationTest, testing::Values(2, 3));

TEST_P(TruncationTest, APublicFactorLeavesNoBias) {
  const Tensor x = Round(Noise(kF64, {200'000}, 1, 0, 1e6)) * 0x1p-20;
  for (const double factor : {0.5, 0.1, -3.7, 1e-5}) {
    const OnTensors scale = [factor](const Tensors& s) { return Tensors{s[0] * factor}; };
    const Tensor units = (Jointly(GetParam(), {x}, scale)[0] - x * factor) * 0x1p20;
    // Its standard error is about 0.001.
    EXPECT_NEAR(Mean(units).As<double>(), 0, 0.01) << factor;
  }
}

TEST_P(TruncationTest, TenMillionLargeProductsHaveNoOutlierAndNoBias) {
  double total = 0;
  for (uint64_t block = 0; block < 10; ++block) {
    const auto draw = [](uint64_t seed) {
      const Tensor x = Round(Noise(kF64, {1'000'000}, seed, 1500, 2047.9) * 0x1p14) * 0x1p-14;
      return x * Sign(Noise(kF64, x.dims(), seed + 100));
    };
    const Tensors x = {draw(2 * block), draw(2 * block + 1)};
    const Tensor found =
        Jointly(GetParam(), x, [](const Tensors& s) { return Tensors{s[0] * s[1]}; })[0];
    const Tensor units = (found - x[0] * x[1]) * 0x1p20;
    ASSERT_LT(Max(Abs(units)).As<double>(), 1);
    total += Sum(units).As<double>();
  }
  // Its standard error is 0.00013.
  EXPECT_NEAR(total / 1e7, 0, 0.001);
}

TEST(SecretRangeTest, ALargeArrayGoesThroughAFunctionInBlocks) {
  const Tensor x = Noise(kF64, {3, 50'000}, 1, -9, 9);
  const Tensor found = Jointly(2, {x}, [](const Tensors& s) { return Tensors{Tanh(s[0])}; })[0];
  EXPECT_LT(Max(Abs(found - Tanh(x))).As<double>(), 3e-6);
}

TEST(SecretRangeTest, AnOwnerRefusesWhatIsOutsideTheRange) {
  const auto refusal = [](const Tensor& x) {
    return TryJointly(2, {x}, [](const Tensors& s) { return s; }).status().ToString();
  };
  EXPECT_THAT(refusal(Vector(kF64, {1, 0x1p40})), HasSubstr("outside the range"));
  EXPECT_THAT(refusal(Vector(kI64, {-0x1p62})), HasSubstr("outside the range"));
  EXPECT_THAT(refusal(Vector(kF32, {kNan})), HasSubstr("not finite"));
  EXPECT_THAT(refusal(Vector(kF64, {-kInf})), HasSubstr("not finite"));
  EXPECT_EQ(refusal(Vector(kF64, {0x1p40 - 1})), "OK");
}

TEST(SecretRangeTest, CheckingNumericsNamesTheFirstLineThatOverflowsOrDrifts) {
  const auto outcome = [](double value, const OnTensors& function) {
    return TryJointly(3, {Vector(kF64, {1, value})}, function, {.check_numerics = true})
        .status()
        .ToString();
  };
  const int line = __LINE__ + 1;
  const OnTensors square = [](const Tensors& s) { return Tensors{Tanh(s[0] * s[0]) * 1e6}; };
  EXPECT_THAT(outcome(3e6, square), HasSubstr(absl::StrCat("functions_test.cc:", line)));
  EXPECT_THAT(outcome(3e6, square), HasSubstr("multiply overflows"));
  EXPECT_THAT(outcome(1e-4, square), HasSubstr("multiply drifts"));
  EXPECT_EQ(outcome(0.5, square), "OK");
  EXPECT_THAT(outcome(0, [](const Tensors& s) { return Tensors{Log(s[0])}; }), HasSubstr("domain"));
  EXPECT_EQ(outcome(2,
                    [](const Tensors& s) {
                      return Tensors{nn::Softmax(Where(s[0] > 1, s[0], -kInf)),
                                     Floor(s[0] / 3 * 3)};
                    }),
            "OK");
}

}  // namespace
}  // namespace tributary
