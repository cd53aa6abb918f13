#include <algorithm>
#include <cmath>
#include <numbers>

#include "secure/sharing/functions.h"
#include "secure/sharing/integers.h"
#include "secure/sharing/protocols.h"
#include "secure/sharing/rules.h"
#include "secure/sharing/session.h"
#include "tensor/dispatch.h"
#include "tensor/functions.h"
#include "tensor/secrecy.h"

namespace tributary::secret {
namespace {

using Parts = Secret::Parts;
using C = const Call&;

// The ring's one, for a number of this dtype.
int64_t UnitOf(DType dtype) { return IsFloating(dtype) ? PowerOfTwo(FractionBits()) : 1; }

// A secret's share, or a public value whole.
Ring Factor(const Tensor& x) { return IsSecret(x) ? ShareOf(x) : Encode(x, FractionBits()); }

Multiplicand MultiplicandOf(const Tensor& x) {
  const auto* const secret = x.kind<Secret>();
  return {ShareOf(x), secret != nullptr ? secret->parts.input : 0};
}

bool AreWhole(const Tensor& x) {
  constexpr double kLargest = 0x1p53;
  return All(Equal(Floor(x), x) & (Abs(AsType(x, DType::kFloat64)) <= kLargest)).As<bool>();
}

Ring TimesPublic(const Ring& x, const Tensor& factors) {
  return AreWhole(factors) ? x * AsType(factors, DType::kInt64) : Scale(x, factors);
}

Parts Add(C call) {
  const Ring sum = OnShares(call, 2);
  return call.dtype() == DType::kBool ? sum - ExactProduct(call[0], call[1]) : sum;
}

Parts Multiply(C call) {
  if (!IsFloating(call.dtype())) return ExactProduct(call[0], call[1]);
  for (const int i : {0, 1}) {
    if (!IsSecret(call[i])) return TimesPublic(call.share(1 - i), call[i]);
  }
  return Truncate(ExactProduct(call[0], call[1]), FractionBits());
}

// Truncates once for each dot product.
Parts Contract(C call) {
  const Ring sums =
      ExactProduct(call[0], call[1], {call.op.name(), call.site.attributes, call.site.sizes});
  return IsFloating(call.dtype()) ? Truncate(sums, FractionBits()) : sums;
}

// A divisor of zero counts as one unit.
Parts Divide(C call) {
  if (!IsSecret(call[0])) return functions::DividePublic(call[0], call.share(1));
  if (IsSecret(call[1])) return functions::Divide(call.share(0), call.share(1));
  const Tensor divisor = AsType(call[1], DType::kFloat64);
  return TimesPublic(call.share(0),
                     1 / Where(Equal(divisor, 0), 1.0 / UnitOf(call.dtype()), divisor));
}

Ring Quotient(C call) {
  return IsSecret(call[1]) ? integers::Divide(call.share(0), call.share(1))
                           : integers::DivideByPublic(call.share(0), Factor(call[1]));
}

Parts Remainder(C call) {
  return call.share(0) - ExactProduct(FromShare(Quotient(call), DType::kInt64), call[1]);
}

Parts Floor(C call) {
  if (!IsFloating(call.dtype())) return call.share(0);
  return integers::ShiftRight(call.share(0), FractionBits()) * UnitOf(call.dtype());
}

Parts Cast(C call) {
  const Ring x = call.share(0);
  const DType from = call[0].dtype();
  const DType to = call.dtype();
  if (from == to || (IsFloating(from) && IsFloating(to))) return x;
  if (to == DType::kBool) return Known(1) - integers::IsZero(x);
  if (!IsFloating(from)) return to < from ? integers::Wrap(x, to) : x * UnitOf(to);
  const Ring whole = integers::ShiftRight(x + Below(x, 0) * (UnitOf(from) - 1), FractionBits());
  if (to == DType::kInt64) return whole;
  // Like a plain float, it saturates.
  const int64_t lowest = to == DType::kUint8 ? 0 : INT32_MIN;
  const int64_t highest = to == DType::kUint8 ? UINT8_MAX : INT32_MAX;
  const Ring beyond = Rectify(Stack({Known(lowest) - whole, whole - Known(highest)})).value;
  return whole + Row(beyond, 0) - Row(beyond, 1);
}

// By squaring. A power that an element does not need may overflow, and is not chosen.
Tensor WholePower(const Tensor& base, const Tensor& exponents) {
  if (!IsFloating(base.dtype()) && Any(exponents < 0).As<bool>())
    throw Error("arithmetic", "an integer has no negative power");
  Tensor square = Any(exponents < 0).As<bool>() ? Where(exponents < 0, 1 / base, base) : base;
  Tensor power = Ones({}, base.dtype());
  for (Tensor rest = Abs(exponents); Any(rest).As<bool>();) {
    if (const Tensor is_odd = Equal(rest & 1, 1); Any(is_odd).As<bool>())
      power = Where(is_odd, power * square, power);
    rest = BitwiseRightShift(rest, 1);
    if (Any(rest).As<bool>()) square = square * square;
  }
  return power;
}

Parts Power(C call) {
  const Tensor& base = call[0];
  const Tensor& exponent = call[1];
  if (IsSecret(exponent) || !AreWhole(exponent)) {
    const bool is_root = !IsSecret(exponent) && All(Equal(Abs(exponent), 0.5)).As<bool>();
    if (is_root)
      return call.Spread(ShareOf(WholePower(Sqrt(base), AsType(2 * exponent, DType::kInt64))));
    const Tensor power = Exp(exponent * Log(Where(base > 0, base, 1)));
    return ShareOf(Where((base > 0) | Equal(exponent, 0), power, 0));
  }
  return call.Spread(ShareOf(WholePower(base, AsType(exponent, DType::kInt64))));
}

// From the angle within the first eighth of the circle.
Parts Angle(C call) {
  const Tensor height = Abs(call[0]);
  const Tensor width = Abs(call[1]);
  const Tensor is_steep = width < height;
  const Tensor slope = Where(is_steep, width, height) / Where(is_steep, height, width);
  const Tensor eighth = FromShare(functions::Atan(ShareOf(slope)), call.dtype());
  const Tensor quarter = Where(is_steep, std::numbers::pi / 2 - eighth, eighth);
  const Tensor half = Where(call[1] < 0, std::numbers::pi - quarter, quarter);
  return ShareOf(Where(call[0] < 0, -half, half));
}

template <Ring (*kFunction)(const Ring&)>
Parts Function(C call) {
  return kFunction(call.share(0));
}

}  // namespace

Ring ExactProduct(const Tensor& a, const Tensor& b, const Bilinear& how) {
  if (IsSecret(a) && IsSecret(b)) return Times(MultiplicandOf(a), MultiplicandOf(b), how);
  return how.Of(Factor(a), Factor(b));
}

Ring ExactProduct(const Tensor& a, const Tensor& b) {
  return IsSecret(a) && a.Is(b) ? Squared(ShareOf(a)) : ExactProduct(a, b, {"multiply"});
}

void AddArithmeticRules(Rules& rules) {
  const auto wrapping = [&rules](std::string_view name, Parts (*apply)(C)) {
    rules[name] = {.apply = apply, .may_overflow = true};
  };
  wrapping("add", Add);
  wrapping("subtract", Linear<>);
  wrapping("negative", Linear<>);
  wrapping("multiply", Multiply);
  for (const char* const name :
       {"ops.matmul", "ops.conv2d", "ops.conv2d_input", "ops.conv2d_weight"})
    wrapping(name, Contract);
  rules["divide"] = {Divide};
  rules["floor_divide"] = {[](C call) -> Parts { return Quotient(call) * UnitOf(call.dtype()); }};
  rules["remainder"] = {Remainder};
  rules["floor"] = {Floor};
  rules["ops.cast"] = {Cast};
  rules["ops.pow"] = {.apply = Power, .secret_operands = 1, .takes_any_float = true};
  rules["atan2"] = {Angle};
  rules["exp"] = {Function<functions::Exp>};
  rules["log"] = {Function<functions::Log>};
  rules["sqrt"] = {Function<functions::Sqrt>};
  rules["nn.sigmoid"] = {Function<functions::Sigmoid>};
  rules["ops.softplus"] = {Function<functions::Softplus>};
  rules["tanh"] = {Function<functions::Tanh>};
  rules["erf"] = {Function<functions::Erf>};
  rules["sin"] = {Function<functions::Sin>};
}

}  // namespace tributary::secret
