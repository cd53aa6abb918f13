#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "hwy/targets.h"
#include "tensor/core_functions.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

using Real = long double;

std::vector<double> AwkwardFloats() {
  std::vector<double> values = {kNan};
  for (const double x : {0.0,   5e-324, 1e-310, 3e-308, 1e-44,   2e-38,  1e-20,
                         1e-8,  1e-3,   0.1,    0.5,    1.0,     1.5,    2.0,
                         2.5,   3.0,    17.0,   20.0,   86.9,    88.5,   100.0,
                         104.0, 699.0,  709.5,  740.,   999.0,   1001.0, 1e7,
                         1e20,  9e29,   3e38,   1e300,  1.7e308, kInf,   std::numbers::pi}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

// Awkward values, then ordinary ones at several scales.
Tensor ManyFloats(DType dtype) {
  std::vector<double> values = AwkwardFloats();
  for (const double scale : {0.01, 1.0, 10.0, 90.0, 1000.0}) {
    for (const double x : Values(Noise(kF64, {400}, 1))) values.push_back(scale * x);
  }
  for (int i = 1; i < 600; i += 7) values.push_back(i * std::numbers::pi / 2);
  return Vector(dtype, values);
}

template <typename T>
bool WithinUlps(T actual, T expected, double ulps) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::signbit(actual) != std::signbit(expected)) return false;
  if (std::isinf(expected)) return actual == expected;
  const T ulp = std::max(std::abs(expected) * std::numeric_limits<T>::epsilon(),
                         std::numeric_limits<T>::denorm_min());
  return std::abs(actual - expected) <= ulps * ulp;
}

struct Unary {
  const char* name;
  Real (*exact)(Real);
  double ulps;
};

constexpr Unary kUnary[] = {
    {"negative", [](Real x) { return -x; }, 0},
    {"positive", [](Real x) { return x; }, 0},
    {"abs", fabsl, 0},
    {"sign", [](Real x) { return x == 0 || std::isnan(x) ? x : copysignl(1, x); }, 0},
    {"floor", floorl, 0},
    {"ceil", ceill, 0},
    {"trunc", truncl, 0},
    {"round", rintl, 0},
    {"square", [](Real x) { return x * x; }, 1},
    {"reciprocal", [](Real x) { return 1 / x; }, 1},
    {"sqrt", sqrtl, 1},
    {"rsqrt", [](Real x) { return 1 / sqrtl(x); }, 2},
    {"exp", expl, 2},
    {"expm1", expm1l, 4},
    {"log", logl, 4},
    {"log1p", log1pl, 4},
    {"log2", log2l, 2},
    {"log10", log10l, 2},
    {"erf", erfl, 2},
    {"sin", sinl, 4},
    {"cos", cosl, 4},
    {"tan", tanl, 2},
    {"tanh", tanhl, 4},
    {"nn.sigmoid", [](Real x) { return 1 / (1 + expl(-x)); }, 4},
    {"nn.softplus", [](Real x) { return x > 100 ? x : log1pl(expl(x)); }, 4},
    {"nn.relu", [](Real x) { return x <= 0 ? 0 : x; }, 0},
};

template <typename T>
void CheckUnary(const Unary& op) {
  const Tensor x = ManyFloats(DTypeOf<T>());
  const Tensor y = Eval(op.name, {x});
  ASSERT_EQ(y.spec(), x.spec());
  int wrong = 0;
  for (int64_t i = 0; i < x.size() && wrong < 4; ++i) {
    const auto expected = static_cast<T>(op.exact(x.data<T>()[i]));
    if (WithinUlps(y.data<T>()[i], expected, op.ulps)) continue;
    ++wrong;
    ADD_FAILURE() << op.name << " of " << Name(x.dtype()) << " " << x.data<T>()[i] << " is "
                  << y.data<T>()[i] << ", expected " << expected;
  }
}

// The parameter is the widest instruction set that Highway may choose.
class VectorWidthTest : public testing::TestWithParam<int64_t> {
 protected:
  // Better targets have lower bits.
  void SetUp() override { hwy::DisableTargets(~allowed_ | (GetParam() - 1)); }
  void TearDown() override { hwy::DisableTargets(~allowed_); }

 private:
  const int64_t allowed_ = hwy::SupportedTargets();
};

INSTANTIATE_TEST_SUITE_P(, VectorWidthTest, testing::Values(HWY_AVX3, HWY_AVX2, HWY_SSE2));

TEST_P(VectorWidthTest, FunctionsAgreeWithExtendedPrecision) {
  for (const Unary& op : kUnary) {
    CheckUnary<float>(op);
    CheckUnary<double>(op);
  }
}

TEST_P(VectorWidthTest, PositionAndLengthNeverChangeAResult) {
  for (const DType dtype : {kF32, kF64}) {
    const Tensor x = ManyFloats(dtype);
    for (const Unary& op : kUnary) {
      const Tensor whole = Eval(op.name, {x});
      for (const int64_t size : {0, 1, 3, 17, 1023, 1025}) {
        for (const int64_t begin : {0, 5, 71}) {
          EXPECT_TRUE(
              Same(Eval(op.name, {x.Rows(begin, begin + size)}), whole.Rows(begin, begin + size)))
              << op.name;
        }
      }
    }
  }
}

struct Binary {
  const char* name;
  double (*exact)(double, double);
  bool gives_bool = false;
};

// A double has enough bits that rounding it again gives the float32 result.
constexpr Binary kBinary[] = {
    {"add", [](double a, double b) { return a + b; }},
    {"subtract", [](double a, double b) { return a - b; }},
    {"multiply", [](double a, double b) { return a * b; }},
    {"divide", [](double a, double b) { return a / b; }},
    {"maximum", [](double a, double b) { return std::isnan(b) || b > a ? b : a; }},
    {"minimum", [](double a, double b) { return std::isnan(b) || b < a ? b : a; }},
    {"remainder",
     [](double a, double b) {
       const double rest = std::fmod(a, b);
       return rest == 0 ? std::copysign(0.0, b) : (rest < 0) == (b < 0) ? rest : rest + b;
     }},
    {"equal", [](double a, double b) -> double { return a == b; }, true},
    {"not_equal", [](double a, double b) -> double { return a != b; }, true},
    {"less", [](double a, double b) -> double { return a < b; }, true},
    {"less_equal", [](double a, double b) -> double { return a <= b; }, true},
    {"greater", [](double a, double b) -> double { return a > b; }, true},
    {"greater_equal", [](double a, double b) -> double { return a >= b; }, true},
    {"logical_and", [](double a, double b) -> double { return a != 0 && b != 0; }, true},
    {"logical_or", [](double a, double b) -> double { return a != 0 || b != 0; }, true},
    {"logical_xor", [](double a, double b) -> double { return (a != 0) != (b != 0); }, true},
};

TEST_P(VectorWidthTest, OperatorsAreExactOnEveryPairOfAwkwardFloats) {
  const std::vector<double> values = AwkwardFloats();
  const int64_t n = std::ssize(values);
  for (const DType dtype : {kF32, kF64}) {
    const Tensor a = Array(dtype, {n, 1}, values);
    const Tensor b = Vector(dtype, values);
    const auto table = [&](DType result, double (*exact)(double, double)) {
      return Tabulate(result, {n, n}, [&](const Dims& i) { return exact(At(a, i), At(b, i)); });
    };
    for (const Binary& op : kBinary) {
      EXPECT_TRUE(
          Same(Eval(op.name, {a, b}), table(op.gives_bool ? DType::kBool : dtype, op.exact)))
          << op.name;
    }
    EXPECT_TRUE(Close(Pow(a, b), table(dtype, [](double x, double y) { return std::pow(x, y); })));
  }
}

TEST(ElementwiseTest, FloorDivisionOfFloatsIsTheFloorOfTheExactQuotient) {
  for (const DType dtype : {kF32, kF64}) {
    EXPECT_TRUE(Same(FloorDivide(Vector(dtype, {7, -7, 1, -0.0, -1, 1, 1, 0, kInf}),
                                 Vector(dtype, {2, 2, 0.1, 3, kInf, kInf, 0, 0, 2})),
                     Vector(dtype, {3, -4, 9, -0.0, -1, 0, kInf, kNan, kNan})));
  }
}

TEST(ElementwiseTest, ClassifiesFloats) {
  for (const DType dtype : {kF32, kF64}) {
    const Tensor x = Vector(dtype, {kNan, kInf, -kInf, -0.0, 1e-44});
    EXPECT_TRUE(Same(Eval("isnan", {x}), Vector(DType::kBool, {1, 0, 0, 0, 0})));
    EXPECT_TRUE(Same(Eval("isinf", {x}), Vector(DType::kBool, {0, 1, 1, 0, 0})));
    EXPECT_TRUE(Same(Eval("isfinite", {x}), Vector(DType::kBool, {0, 0, 0, 1, 1})));
    EXPECT_TRUE(Same(LogicalNot(x), Vector(DType::kBool, {0, 0, 0, 1, 0})));
  }
}

using Wide = __int128;

Wide FloorQuotient(Wide a, Wide b) { return (a - (a % b + b) % b) / b; }

template <typename T>
void CheckIntegers(const char* name, const std::vector<T>& right, Wide (*exact)(Wide, Wide)) {
  using Limits = std::numeric_limits<T>;
  const std::vector<T> left = {0, 1, 2, 7, 100, T(-1), T(-7), Limits::max(), Limits::min()};
  std::vector<T> expected;
  for (const T a : left) {
    for (const T b : right) expected.push_back(static_cast<T>(exact(a, b)));
  }
  const Tensor a = Tensor::Of<T>({std::ssize(left), 1}, left);
  const Tensor b = Tensor::Of<T>({std::ssize(right)}, right);
  EXPECT_TRUE(Same(Eval(name, {a, b}), Tensor::Of<T>({a.size(), b.size()}, expected))) << name;
}

template <typename T>
void CheckIntegers() {
  const std::vector<T> nonzero = {
      1, 2, 7, T(-1), T(-2), std::numeric_limits<T>::max(), T(std::numeric_limits<T>::min() + 1)};
  CheckIntegers("add", nonzero, [](Wide a, Wide b) { return a + b; });
  CheckIntegers("subtract", nonzero, [](Wide a, Wide b) { return a - b; });
  CheckIntegers("multiply", nonzero, [](Wide a, Wide b) { return a * b; });
  CheckIntegers("floor_divide", nonzero, FloorQuotient);
  CheckIntegers("remainder", nonzero, [](Wide a, Wide b) { return a - b * FloorQuotient(a, b); });
  CheckIntegers("maximum", nonzero, [](Wide a, Wide b) { return std::max(a, b); });
  CheckIntegers("minimum", nonzero, [](Wide a, Wide b) { return std::min(a, b); });
  CheckIntegers("bitwise_and", nonzero, [](Wide a, Wide b) { return a & b; });
  CheckIntegers("bitwise_or", nonzero, [](Wide a, Wide b) { return a | b; });
  CheckIntegers("bitwise_xor", nonzero, [](Wide a, Wide b) { return a ^ b; });
  const std::vector<T> counts = {0, 1, 7, 8, 31, 32, 63, 64, 100};
  CheckIntegers("bitwise_left_shift", counts, [](Wide a, Wide b) { return a << b; });
  CheckIntegers("bitwise_right_shift", counts, [](Wide a, Wide b) { return a >> b; });
  CheckIntegers("pow", counts, [](Wide a, Wide b) -> Wide {
    uint64_t power = 1;
    for (int i = 0; i < b; ++i) power *= static_cast<uint64_t>(a);
    return power;
  });
}

TEST(ElementwiseTest, IntegersWrap) {
  CheckIntegers<uint8_t>();
  CheckIntegers<int32_t>();
  CheckIntegers<int64_t>();
  const Tensor x = Tensor::Of<int64_t>({4}, {kInt64Min, -3, 0, kInt64Max});
  EXPECT_TRUE(Same(-x, Tensor::Of<int64_t>({4}, {kInt64Min, 3, 0, -kInt64Max})));
  EXPECT_TRUE(Same(Abs(x), Tensor::Of<int64_t>({4}, {kInt64Min, 3, 0, kInt64Max})));
  EXPECT_TRUE(Same(Eval("sign", {x}), Vector(kI64, {-1, -1, 0, 1})));
  EXPECT_TRUE(Same(Eval("bitwise_invert", {Vector(kU8, {0, 5})}), Vector(kU8, {255, 250})));
  for (const char* name : {"floor", "ceil", "trunc", "round"})
    EXPECT_TRUE(Same(Eval(name, {x}), x));
}

TEST(ElementwiseTest, IntegersFailWhereThereIsNoAnswer) {
  const Tensor x = Vector(kI32, {1, 2});
  EXPECT_ERROR("arithmetic", FloorDivide(x, x - 1));
  EXPECT_ERROR("arithmetic", Eval("remainder", {x, 0}));
  EXPECT_ERROR("arithmetic", Pow(x, -1));
  EXPECT_ERROR("arithmetic", Eval("bitwise_left_shift", {x, -1}));
  EXPECT_ERROR("arithmetic", Eval("bitwise_right_shift", {x, -1}));
}

TEST(ElementwiseTest, Broadcasts) {
  const Dims cases[][3] = {{{}, {}, {}},
                           {{1025}, {}, {1025}},
                           {{1}, {2049}, {2049}},
                           {{3, 1023}, {1023}, {3, 1023}},
                           {{1025, 1}, {3}, {1025, 3}},
                           {{5, 1, 17, 1}, {7, 1, 3}, {5, 7, 17, 3}},
                           {{1, 1, 3}, {3}, {1, 1, 3}},
                           {{0, 3}, {1, 3}, {0, 3}},
                           {{3, 1}, {0}, {3, 0}}};
  for (const DType dtype : kAllDTypes) {
    for (const auto& [left, right, both] : cases) {
      const Tensor a = Digits(dtype, left, 1);
      const Tensor b = Digits(dtype, right, 2);
      const Tensor mask = Noise(DType::kBool, right, 3, 0, 2);
      const auto table = [&both](DType result, const std::function<double(const Dims&)>& element) {
        return Tabulate(result, both, element);
      };
      EXPECT_TRUE(
          Same(a < b, table(DType::kBool, [&](const Dims& i) { return At(a, i) < At(b, i); })));
      EXPECT_TRUE(Same(Maximum(b, a),
                       table(dtype, [&](const Dims& i) { return std::max(At(a, i), At(b, i)); })));
      EXPECT_TRUE(Same(Where(mask, a, b), table(dtype, [&](const Dims& i) {
                         return At(At(mask, i) != 0 ? a : b, i);
                       })));
    }
  }
  EXPECT_ERROR("shape", Counting(kF32, {2, 3}) + Counting(kF32, {2}));
  EXPECT_ERROR("shape", Counting(kF32, {0}) + Counting(kF32, {2}));
}

TEST(ElementwiseTest, ClipsAndKeepsNan) {
  const Tensor x = Vector(kF32, {-kInf, -2, 0.5, 3, kNan});
  EXPECT_TRUE(Same(Clip(x, -1, 1), Vector(kF32, {-1, -1, 0.5, 1, kNan})));
  EXPECT_TRUE(Same(Clip(x, std::nullopt, 0), Vector(kF32, {-kInf, -2, 0, 0, kNan})));
  EXPECT_TRUE(Same(Clip(x, 2, 1), Vector(kF32, {1, 1, 1, 1, kNan})));
}

TEST(ElementwiseTest, LogAddExpDoesNotOverflow) {
  for (const DType dtype : {kF32, kF64}) {
    EXPECT_TRUE(Close(Eval("logaddexp", {Vector(dtype, {1000, -kInf, kInf, -1000, kNan}),
                                         Vector(dtype, {1000, -kInf, 1, 2, 0})}),
                      Vector(dtype, {1000 + std::numbers::ln2, -kInf, kInf, 2, kNan})));
  }
}

}  // namespace
}  // namespace tributary
