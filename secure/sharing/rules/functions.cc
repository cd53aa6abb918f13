#include "secure/sharing/protocols/functions.h"

#include <cmath>
#include <numbers>

#include "base/error.h"
#include "secure/sharing/rules/bounds.h"
#include "secure/sharing/rules/rules.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"
#include "tensor/ops/secrecy.h"

// Powers and real functions.
namespace tributary::secret {
namespace {

using Parts = Secret::Parts;
using C = const Call&;

// The extent of floats up to that magnitude.
Extent UpTo(double largest) { return {std::ldexp(largest, FractionBits()) * 1.001 + 8}; }

// The argument of a function that is constant far from zero, and so takes infinities too.
Ring Clamped(const Tensor& x) {
  if (!ExtentOf(x).may_be_infinite) return Within(x, kFunctionBound).share;
  const auto [inner, signs] = Separate(ShareOf(x), kInfinity);
  return inner + signs * kInfinity;
}

// The argument of a function that is constant below zero.
Ring AboveZero(const Tensor& x) {
  return Within(ExtentOf(x).may_be_infinite ? nn::Relu(x) : x, kFunctionBound).share;
}

template <Ring (*kFunction)(const Ring&)>
Parts Saturating(C call) {
  return {kFunction(Clamped(call[0])), UpTo(1)};
}

Parts Softplus(C call) {
  if (!ExtentOf(call[0]).may_be_infinite)
    return {functions::Softplus(Clamped(call[0])), Plus(ExtentOf(call[0]), UpTo(1))};
  const Tensor excess =
      FromShare({functions::Softplus(Clamped(-Abs(call[0]))), UpTo(1)}, call.dtype());
  return PartsOf(nn::Relu(call[0]) + excess);
}

// Only `exp` itself is documented to saturate at the top of the range. A function that is built on
// it must fail the range check instead.
void ExpectExpInRange(const Tensor& x) {
  Ranges().ExpectZero(ShareOf(x > std::log(ValueLimit(FractionBits()))));
}

template <bool kOfBothSigns>
Parts MadeOfExp(C call) {
  ExpectExpInRange(kOfBothSigns ? Abs(call[0]) : call[0]);
  return call.ByDefinition();
}

// Computes a whole power by repeated squaring. An element that needs no higher power is not
// squared, since that could overflow.
Tensor WholePower(const Tensor& base, const Tensor& exponents) {
  if (!IsFloating(base.dtype()) && Any(exponents < 0).As<bool>())
    throw Error("arithmetic", "an integer has no negative power");
  Tensor square = Any(exponents < 0).As<bool>() ? Where(exponents < 0, 1 / base, base) : base;
  Tensor power = Ones({}, base.dtype());
  for (Tensor rest = Abs(exponents); Any(rest).As<bool>();) {
    if (const Tensor is_odd = Equal(rest & 1, 1); Any(is_odd).As<bool>())
      power = power * (All(is_odd).As<bool>() ? square : Where(is_odd, square, 1));
    rest = BitwiseRightShift(rest, 1);
    if (!All(rest).As<bool>()) square = Where(rest > 0, square, 0);
    if (Any(rest).As<bool>()) square = square * square;
  }
  return power;
}

// A negative base has only whole powers. Other powers give zero, as its square root does.
Tensor RealPower(const Tensor& base, const Tensor& exponent) {
  const Tensor is_odd = Equal(tributary::Remainder(exponent, 2), 1);
  const Tensor is_defined =
      (base > 0) | Equal(exponent, 0) | ((base < 0) & Equal(tributary::Floor(exponent), exponent));
  const Tensor logarithm = exponent * Log(Where(is_defined & NotEqual(base, 0), Abs(base), 1));
  ExpectExpInRange(logarithm);
  const Tensor power = Where(is_defined, Exp(logarithm), 0);
  return Where(is_odd & (base < 0), -power, power);
}

Parts Power(C call) {
  const Tensor& base = call[0];
  const Tensor& exponent = call[1];
  const bool is_public = !IsSecret(exponent);
  const Tensor power = is_public && AreWhole(exponent)
                           ? WholePower(base, AsType(exponent, DType::kInt64))
                       : is_public && All(Equal(Abs(exponent), 0.5)).As<bool>()
                           ? WholePower(Sqrt(base), AsType(2 * exponent, DType::kInt64))
                           : RealPower(base, exponent);
  return {call.Spread(ShareOf(power)), ExtentOf(power)};
}

// The squares are taken of smaller numbers, so that only the result has to be in range.
Parts Hypotenuse(C call) {
  const Tensor scale = 1 + (Abs(call[0]) + Abs(call[1])) / 1024;
  const Tensor a = call[0] / scale, b = call[1] / scale;
  return PartsOf(Sqrt(a * a + b * b) * scale);
}

// Finds the angle within the first octant, and then reflects it into place.
Parts Angle(C call) {
  const Tensor height = Abs(call[0]);
  const Tensor width = Abs(call[1]);
  const Tensor is_steep = width < height;
  const Tensor slope = Where(is_steep, width, height) / Where(is_steep, height, width);
  const Tensor eighth = FromShare({functions::Atan(Clamped(slope)), UpTo(1)}, call.dtype());
  const Tensor quarter = Where(is_steep, std::numbers::pi / 2 - eighth, eighth);
  const Tensor half = Where(call[1] < 0, std::numbers::pi - quarter, quarter);
  return PartsOf(Where(call[0] < 0, -half, half));
}

}  // namespace

void AddFunctionRules(Rules& rules) {
  rules["ops.pow"] = {.apply = Power, .secret_operands = 1, .takes_any_float = true};
  rules["atan2"] = {Angle};
  rules["hypot"] = {Hypotenuse};
  rules["exp"] = {[](C c) -> Parts {
    return {functions::Exp(Clamped(c[0])), UpTo(ValueLimit(FractionBits()))};
  }};
  rules["expm1"] = {MadeOfExp<false>};
  for (const char* const name : {"sinh", "cosh"}) rules[name] = {MadeOfExp<true>};
  rules["log"] = {[](C c) -> Parts { return {functions::Log(AboveZero(c[0])), UpTo(64)}; }};
  rules["sqrt"] = {[](C c) -> Parts {
    return {functions::Sqrt(AboveZero(c[0])), UpTo(2 * std::sqrt(ValueLimit(FractionBits())))};
  }};
  rules["sin"] = {
      [](C c) -> Parts { return {functions::Sin(Within(c[0], kWordBound).share), UpTo(1)}; }};
  rules["nn.sigmoid"] = {Saturating<functions::Sigmoid>};
  rules["tanh"] = {Saturating<functions::Tanh>};
  rules["erf"] = {Saturating<functions::Erf>};
  rules["ops.softplus"] = {Softplus};
}

}  // namespace tributary::secret
