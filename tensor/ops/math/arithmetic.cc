#include <bit>
#include <cmath>
#include <concepts>
#include <numeric>

#include "tensor/core_functions.h"
#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/vector_math.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/storage/format.h"

namespace tributary {
namespace {

using scalar::Checked;
using scalar::Floating;
using scalar::Number;

template <typename T>
concept Int = std::same_as<T, int64_t>;
template <typename T>
concept NumberOrBool = Number<T> || std::same_as<T, bool>;

template <Number T>
T PythonPow(T base, T exponent) {
  if constexpr (Floating<T>) {
    const T result = std::pow(base, exponent);
    if (std::isfinite(result) || !std::isfinite(base) || !std::isfinite(exponent)) return result;
    throw Error("arithmetic", base == 0            ? "zero cannot be raised to a negative power"
                              : std::isnan(result) ? "a negative number has no fractional power"
                                                   : "the power is too large for a float");
  } else {
    return scalar::IntegerPow<int64_t>(base, exponent, scalar::CheckedMultiply);
  }
}

// Each branch is kept finite where it is not selected, so that higher derivatives are too.
Tensor PowPullback(const Primal& p, int operand, const Tensor& g) {
  const Tensor base = Strong(p[0]);
  const Tensor& exponent = p[1];
  if (operand == 1) return g * p.result * Log(Where(Equal(base, 0), 1, base));
  if (exponent.is_dense() && exponent.rank() == 0 && exponent.As<double>() != 0) {
    return g * (exponent * Pow(base, exponent - 1));
  }
  return g * (exponent * Pow(Where(Equal(base, 0) & Equal(exponent, 0), 1, base), exponent - 1));
}

// A tie shares the gradient equally.
Tensor ExtremePullback(const Primal& p, int operand, const Tensor& g) {
  return Where(Equal(p[0], p[1]), g / 2, Where(Equal(p[operand], p.result), g, 0));
}

// The quotient is correctly rounded. Converting to floats first would round twice past 2^53.
double DivideExactly(int64_t a, int64_t b) {
  const auto magnitude = [](int64_t x) { return x < 0 ? -static_cast<uint64_t>(x) : x; };
  const uint64_t divisor = magnitude(scalar::Divisor(b));
  const int shift = 64 + std::countl_zero(magnitude(a) | 1);
  const auto dividend = static_cast<unsigned __int128>(magnitude(a)) << shift;
  const auto quotient = static_cast<double>(dividend / divisor | (dividend % divisor != 0));
  return std::ldexp((a < 0) != (b < 0) ? -quotient : quotient, -shift);
}

Tensor RoundOp(const Tensor& x, int64_t decimals) {
  if (decimals == 0) return Apply("ops.round", {x});
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  if (decimals > 0) return IsFloating(x.dtype()) ? Apply("ops.round", {x * scale}) / scale : x;
  return Cast(Apply("ops.round", {x / scale}) * scale, x.dtype(), x.weak());
}

Tensor LerpOp(const Tensor& start, const Tensor& end, const Tensor& weight) {
  return start + weight * (end - start);
}

Tensor SquareOp(const Tensor& x) { return x * x; }
Tensor ReciprocalOp(const Tensor& x) { return 1 / x; }
Tensor PositiveOp(const Tensor& x) { return x * 1; }

Tensor PowOp(const Tensor& base, const Tensor& exponent) {
  if (IsFloating(base.dtype()) && !base.weak() && IsConstant(exponent, 2)) return base * base;
  if (IsFloating(base.dtype()) && !base.weak() && IsConstant(exponent, 3)) {
    const Tensor wide = AsType(base, ComputedDType(base.dtype()));
    return AsType(wide * wide * wide, base.dtype());
  }
  // In Python, 2 ** -1 is a float.
  if (base.weak() && exponent.weak() && exponent.is_dense() && exponent.As<double>() < 0) {
    return Apply("ops.pow", {AsFloating(base), exponent});
  }
  return Apply("ops.pow", {base, exponent});
}

// At a bound the gradient goes to `x`, as in PyTorch. NaN stays NaN.
Tensor ClipOp(const Tensor& x, const std::optional<Tensor>& min, const std::optional<Tensor>& max) {
  // Between two numbers, neither comparison has to wait for the other.
  if (min && max && min->is_dense() && max->is_dense() && min->rank() + max->rank() == 0 &&
      min->As<double>() < max->As<double>())
    return Where(x > *max, *max, Where(x < *min, *min, x));
  const Tensor raised = min ? Where(x < *min, *min, x) : x;
  return max ? Where(raised > *max, *max, raised) : raised;
}

void AddRing(OpTable& table) {
  constexpr Promotion kPromotion = Promotion::kArithmetic;
  Elementwise(table, "add(x1, x2)", Promotion::kRing,
              []<NumberOrBool T>(T a, T b) -> T {
                if constexpr (Number<T>) {
                  return scalar::Add(a, b);
                } else {
                  return a || b;
                }
              })
      .Vectorized(VectorOp::kAdd)
      .WithTraits({.algebra = Algebra::kAdd, .linearity = Linearity::kLinear})
      .OnPythonScalars([]<Int T>(T a, T b) { return Checked(__int128{a} + b); })
      .WithPullback([](const Primal&, int, const Tensor& g) { return g; });
  Elementwise(table, "subtract(x1, x2)", kPromotion,
              []<Number T>(T a, T b) { return scalar::Subtract(a, b); })
      .Vectorized(VectorOp::kSubtract)
      .WithTraits({.algebra = Algebra::kSubtract, .linearity = Linearity::kLinear})
      .OnPythonScalars([]<Int T>(T a, T b) { return Checked(__int128{a} - b); })
      .WithPullback([](const Primal&, int i, const Tensor& g) { return i == 0 ? g : -g; });
  Elementwise(table, "multiply(x1, x2)", Promotion::kRing,
              []<NumberOrBool T>(T a, T b) -> T {
                if constexpr (Number<T>) {
                  return scalar::Multiply(a, b);
                } else {
                  return a && b;
                }
              })
      .Vectorized(VectorOp::kMultiply)
      .WithTraits({.algebra = Algebra::kMultiply, .linearity = Linearity::kBilinear})
      .OnPythonScalars([]<Int T>(T a, T b) { return scalar::CheckedMultiply(a, b); })
      .WithPullback([](const Primal& p, int i, const Tensor& g) { return g * p[1 - i]; });
  Elementwise(table, "negative(x)", kPromotion,
              []<Number T>(T x) { return Floating<T> ? T(-x) : scalar::Subtract(T{0}, x); })
      .Vectorized(VectorOp::kNegative)
      .WithTraits({.linearity = Linearity::kLinear})
      .OnPythonScalars([]<Int T>(T x) { return Checked(-__int128{x}); })
      .WithPullback([](const Primal&, int, const Tensor& g) { return -g; });
  Elementwise(table, "abs(x)", kPromotion,
              []<Number T>(T x) { return x > 0 ? x : scalar::Subtract(T{0}, x); })
      .Vectorized(VectorOp::kAbs)
      .OnPythonScalars([]<Int T>(T x) { return Checked(x < 0 ? -__int128{x} : x); })
      .WithPullback([](const Primal& p, int, const Tensor& g) { return g * Sign(p[0]); });
  table.Define("square(x)", SquareOp);
  table.Define("positive(x)", PositiveOp);
}

void AddDivision(OpTable& table) {
  Elementwise(table, "divide(x1, x2)", Promotion::kFloating,
              []<Floating T>(T a, T b) { return a / b; })
      .Vectorized(VectorOp::kDivide)
      .WithTraits({.linearity = Linearity::kLinearInFirst})
      .OnPythonScalars([]<Floating T>(T a, T b) { return a / scalar::Divisor(b); })
      .WithPullback([](const Primal& p, int i, const Tensor& g) {
        return i == 0 ? g / p[1] : -(g / p[1]) * p.result;
      });
  Elementwise(table, "floor_divide(x1, x2)", Promotion::kArithmetic,
              []<Number T>(T a, T b) { return scalar::FloorDivide(a, b); })
      .WithTraits({.algebra = Algebra::kFloorDivide, .is_total_for_positive_second = true})
      .OnPythonScalars([]<Number T>(T a, T b) -> T {
        if (Int<T> && b == T(-1)) return Checked(-static_cast<__int128>(a));
        return scalar::FloorDivide(a, scalar::Divisor(b));
      })
      .FailsOnIntegers()
      .PiecewiseConstant();
  Elementwise(table, "remainder(x1, x2)", Promotion::kArithmetic,
              []<Number T>(T a, T b) { return scalar::Remainder(a, b); })
      .WithTraits({.is_total_for_positive_second = true})
      .OnPythonScalars([]<Number T>(T a, T b) { return scalar::Remainder(a, scalar::Divisor(b)); })
      .FailsOnIntegers()
      .WithPullback([](const Primal& p, int i, const Tensor& g) {
        return i == 0 ? g : -g * FloorDivide(p[0], p[1]);
      });
  Elementwise(table, "ops.pow(x1, x2)", Promotion::kArithmetic,
              []<Number T>(T a, T b) -> T {
                if constexpr (Floating<T>) {
                  return std::pow(a, b);
                } else {
                  return scalar::IntegerPow(a, b, scalar::Multiply<T>);
                }
              })
      .WithTraits({.is_total_for_positive_second = true})
      .OnPythonScalars([]<Number T>(T a, T b) { return PythonPow(a, b); })
      .FailsOnIntegers()
      .WithPullback(PowPullback);
  table.Define("pow(x1, x2)", PowOp);
  table.AddSpelling("power", "pow");
  table.Define("reciprocal(x)", ReciprocalOp);
}

void AddOrderAndRounding(OpTable& table) {
  Elementwise(table, "maximum(x1, x2)", Promotion::kCommon,
              []<typename T>(const T& a, const T& b) { return scalar::Maximum(a, b); })
      .Vectorized(VectorOp::kMaximum)
      .WithPullback(ExtremePullback);
  Elementwise(table, "minimum(x1, x2)", Promotion::kCommon,
              []<typename T>(const T& a, const T& b) { return scalar::Minimum(a, b); })
      .Vectorized(VectorOp::kMinimum)
      .WithPullback(ExtremePullback);
  table.Define("clip(x, min=None, max=None)", ClipOp);
  table.AddSpelling("clamp", "clip");
  table.AddSpelling("nn.hardtanh(input, min_val=-1.0, max_val=1.0)", "clip");

  constexpr Promotion kPromotion = Promotion::kArithmetic;
  Elementwise(table, "sign(x)", kPromotion, []<Number T>(T x) -> T {
    return x > 0 ? 1 : x < T{0} ? -1 : x;
  }).PiecewiseConstant();
  Elementwise(table, "floor(x)", kPromotion, []<Number T>(T x) -> T {
    return Floating<T> ? T(std::floor(x)) : x;
  }).PiecewiseConstant();
  Elementwise(table, "ceil(x)", kPromotion, []<Number T>(T x) -> T {
    return Floating<T> ? T(std::ceil(x)) : x;
  }).PiecewiseConstant();
  Elementwise(table, "trunc(x)", kPromotion, []<Number T>(T x) -> T {
    return Floating<T> ? T(std::trunc(x)) : x;
  }).PiecewiseConstant();
  Elementwise(table, "ops.round(x)", kPromotion, []<Number T>(T x) -> T {
    return Floating<T> ? T(std::nearbyint(x)) : x;
  }).PiecewiseConstant();
}

// What floats do with their signs and their last bits, and what Python's integers do exactly.
void AddRepresentation(OpTable& table) {
  Elementwise(table, "copysign(x1, x2)", Promotion::kFloating, []<Floating T>(T a, T b) {
    return std::copysign(a, b);
  }).WithPullback([](const Primal& p, int i, const Tensor& g) {
    return i == 0 ? g * Sign(p[0]) * Sign(p.result) : ZerosLike(g);
  });
  Elementwise(table, "fmod(x1, x2)", Promotion::kArithmetic,
              []<Number T>(T a, T b) -> T {
                if constexpr (Floating<T>) {
                  return std::fmod(a, b);
                } else {
                  // The least integer over -1 would trap.
                  return scalar::Divisor(b) == T(-1) && std::is_signed_v<T> ? 0 : a % b;
                }
              })
      .FailsOnIntegers()
      .WithPullback([](const Primal& p, int i, const Tensor& g) {
        return i == 0 ? g : -g * Round((p[0] - p.result) / p[1], 0);
      });
  Elementwise(table, "nextafter(x1, x2)", Promotion::kFloating,
              []<Floating T>(T a, T b) { return std::nextafter(a, b); })
      .WithTraits({.sees_16_bits = true})
      .WithoutDerivative();
  Elementwise(table, "ops.divide_exactly(x1, x2)", Promotion::kArithmetic,
              []<Int T>(T a, T b) { return DivideExactly(a, b); })
      .FailsAlways()
      .PiecewiseConstant();
  // How far an integer is above the float that is nearest to it.
  Elementwise(table, "ops.rounding_error(x)", Promotion::kArithmetic, []<Int T>(T x) {
    return static_cast<double>(x - static_cast<__int128>(static_cast<double>(x)));
  }).PiecewiseConstant();
  Elementwise(table, "ops.round_to_digits(x, digits)", Promotion::kFloating,
              []<std::same_as<double> T>(T x, T digits) {
                return RoundToDigits(x,
                                     static_cast<int64_t>(std::fmax(std::fmin(digits, 1e6), -1e6)));
              })
      .PiecewiseConstant();
  Elementwise(table, "gcd(x1, x2)", Promotion::kArithmetic, []<scalar::Integer T>(T a, T b) {
    return static_cast<T>(std::gcd(__int128{a} < 0 ? -static_cast<uint64_t>(a) : a,
                                   __int128{b} < 0 ? -static_cast<uint64_t>(b) : b));
  }).PiecewiseConstant();
}

}  // namespace

void AddArithmeticOps(OpTable& table) {
  AddRing(table);
  AddDivision(table);
  AddOrderAndRounding(table);
  AddRepresentation(table);
  table.Define("round(x, decimals=0)", RoundOp);
  table.Define("lerp(input, end, weight)", LerpOp);
  for (const auto& [spelling, name] : {std::pair{"absolute", "abs"},
                                       {"div", "divide"},
                                       {"mod", "remainder"},
                                       {"mul", "multiply"},
                                       {"neg", "negative"},
                                       {"sub", "subtract"},
                                       {"true_divide", "divide"},
                                       {"real", "positive"},
                                       {"conj", "positive"}}) {
    table.AddSpelling(spelling, name);
  }
}

}  // namespace tributary
