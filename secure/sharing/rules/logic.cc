#include <cmath>

#include "secure/sharing/protocols/integers.h"
#include "secure/sharing/rules/bounds.h"
#include "secure/sharing/rules/rules.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"
#include "tensor/ops/secrecy.h"

// Comparison, choice and bits. A secret boolean is a share of 0 or 1.
namespace tributary::secret {
namespace {

using Parts = Secret::Parts;
using C = const Call&;

Ring Not(const Ring& bit) { return Known(1) - bit; }

// An infinity still carries whatever was added to it. That must be removed before two infinities
// are compared.
Comparands ToCompare(C call) {
  Comparands pair(call[0], call[1]);
  if (!pair.a.extent.may_be_infinite || !pair.b.extent.may_be_infinite) return pair;
  for (const int i : {0, 1}) {
    if (!IsSecret(call[i])) continue;
    Ring& share = (i == 0 ? pair.a : pair.b).share;
    const auto [finite, signs] = Separate(share);
    share = finite + signs * WideScalar(kWideInfinity);
  }
  return pair;
}

// Where the first operand, less the second, is below the threshold.
template <int kThreshold>
Parts IsBelow(C call) {
  const Comparands pair = ToCompare(call);
  return Below(pair.difference(), kThreshold, pair.span);
}

Parts Equal(C call) {
  const Comparands pair = ToCompare(call);
  return integers::IsZero(pair.difference(), pair.span);
}

Parts SignBit(C call) {
  const Comparands x(call[0]);
  return Below(x.a.share, 0, x.span);
}

template <bool kLargest>
Parts Extreme(C call) {
  const Comparands pair(call[0], call[1]);
  const Ring excess = Rectify(pair.difference(), pair.span).value;
  return {kLargest ? pair.b.share + excess : pair.a.share - excess, pair.extent()};
}

Ring Chosen(C call) {
  if (!IsSecret(call[0])) return tributary::Where(call[0], call.share(1), call.share(2));
  if (IsSecret(call[1]) || IsSecret(call[2]))
    return call.share(2) + Times(call.share(0), call.share(1) - call.share(2));
  return call.share(2) +
         call.share(0) * (Encode(call[1], FractionBits()) - Encode(call[2], FractionBits()));
}

Parts Where(C call) { return {Chosen(call), Either(ExtentOf(call[1]), ExtentOf(call[2]))}; }

Parts Relu(C call) {
  const Comparands x(call[0]);
  const auto [is_positive, value] = Rectify(x.a.share, x.span);
  return {value, x.extent(), is_positive};
}

Parts Abs(C call) {
  const Comparands x(call[0]);
  return {2 * Rectify(x.a.share, x.span).value - x.a.share, x.extent()};
}

Parts Gate(C call) {
  if (!IsSecret(call[1]))
    return {tributary::Where(call[1] <= 0, 0, call.share(0)), ExtentOf(call[0])};
  const Ring& known = call[1].kind<Secret>()->parts.is_positive;
  const Tensor is_open = known.defined() ? FromShare(known, DType::kBool) : call[1] > 0;
  return {ExactProduct(call[0], is_open), ExtentOf(call[0])};
}

Parts Sign(C call) {
  const Comparands x(call[0]);
  const Ring below = Below(x.a.share, {0, 1}, x.span);
  const int64_t one = IsFloating(call.dtype()) ? PowerOfTwo(FractionBits()) : 1;
  return {(Not(Row(below, 1)) - Row(below, 0)) * one, {static_cast<double>(one)}};
}

Ring IsInfinite(C call) {
  if (!ExtentOf(call[0]).may_be_infinite) return call.Spread(Known(0));
  const Ring below = Below(call.share(0), {1 - kWideInfinity / 2, kWideInfinity / 2}, Span::kWhole);
  return Row(below, 0) + Not(Row(below, 1));
}

// Computes a bitwise op as kOfSum * (a + b) + kOfBoth * (a & b).
template <int kOfSum, int kOfBoth>
Parts Bitwise(C call) {
  const Parts a = Wrapped(call[0]);
  const Parts b = Wrapped(call[1]);
  const Ring both = call.dtype() == DType::kBool ? ExactProduct(call[0], call[1])
                                                 : integers::And(a.share, b.share, call.dtype());
  return {kOfSum * (a.share + b.share) + kOfBoth * both, {2 * Either(a.extent, b.extent).bound}};
}

Parts Invert(C call) {
  const DType dtype = call.dtype();
  const int all = dtype == DType::kBool ? 1 : dtype == DType::kUint8 ? UINT8_MAX : -1;
  return {Known(all) - call.share(0), Plus(ExtentOf(call[0]), {1})};
}

Parts ShiftLeft(C call) {
  const Tensor factors = BitwiseLeftShift(1, AsType(call[1], DType::kInt64));
  return {call.share(0) * factors, {ExtentOf(call[0]).bound * ExtentOf(factors).bound}};
}

Parts ShiftRight(C call) {
  const Parts x = Wrapped(call[0]);
  return {integers::DivideByPublic(x.share, integers::PowersOfTwo(call[1])), x.extent};
}

}  // namespace

void AddLogicRules(Rules& rules) {
  rules["less"] = {IsBelow<0>};
  rules["less_equal"] = {IsBelow<1>};
  rules["equal"] = {Equal};
  rules["signbit"] = {SignBit};
  rules["isnan"] = {[](C c) -> Parts { return c.Spread(Known(0)); }};
  rules["isinf"] = {[](C c) -> Parts { return IsInfinite(c); }};
  rules["isfinite"] = {[](C c) -> Parts { return Not(IsInfinite(c)); }};
  rules["ops.where"] = {Where};
  rules["nn.relu"] = {Relu};
  rules["ops.gate"] = {Gate};
  rules["sign"] = {Sign};
  rules["abs"] = {.apply = Abs, .may_overflow = true};
  rules["maximum"] = {Extreme<true>};
  rules["minimum"] = {Extreme<false>};
  rules["bitwise_and"] = {Bitwise<0, 1>};
  rules["bitwise_or"] = {Bitwise<1, -1>};
  rules["bitwise_xor"] = {Bitwise<1, -2>};
  rules["bitwise_invert"] = {Invert};
  rules["bitwise_left_shift"] = {.apply = ShiftLeft, .secret_operands = 1, .may_overflow = true};
  rules["bitwise_right_shift"] = {.apply = ShiftRight, .secret_operands = 1};
  // Rounding can put a secret probability a unit above one, so an op's own checks are left out.
  rules["ops.ensure"] = {[](C /*call*/) -> Parts { return Known(1); }};
}

}  // namespace tributary::secret
