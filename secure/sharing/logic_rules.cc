#include "secure/sharing/integers.h"
#include "secure/sharing/protocols.h"
#include "secure/sharing/rules.h"
#include "secure/sharing/session.h"
#include "tensor/functions.h"
#include "tensor/secrecy.h"

// Comparison, choice and bits. A secret boolean is a share of 0 or 1.
namespace tributary::secret {
namespace {

using Parts = Secret::Parts;
using C = const Call&;

Ring Difference(C call) { return call.share(0) - call.share(1); }
Ring Not(const Ring& bit) { return Known(1) - bit; }

Parts Where(C call) {
  if (!IsSecret(call[0])) return tributary::Where(call[0], call.share(1), call.share(2));
  if (IsSecret(call[1]) || IsSecret(call[2]))
    return call.share(2) + Times(call.share(0), call.share(1) - call.share(2));
  return call.share(2) +
         call.share(0) * (Encode(call[1], FractionBits()) - Encode(call[2], FractionBits()));
}

Parts Relu(C call) {
  const auto [is_positive, value] = Rectify(call.share(0));
  return {value, is_positive};
}

Parts Gate(C call) {
  if (!IsSecret(call[1])) return tributary::Where(call[1] <= 0, 0, call.share(0));
  const Ring& known = call[1].kind<Secret>()->parts.is_positive;
  const Ring is_open = known.defined() ? known : Not(Below(call.share(1), 1));
  return ExactProduct(call[0], FromShare(is_open, DType::kBool));
}

Parts Sign(C call) {
  const Ring below = Below(call.share(0), {0, 1});
  return (Not(Row(below, 1)) - Row(below, 0)) *
         (IsFloating(call.dtype()) ? PowerOfTwo(FractionBits()) : 1);
}

Ring IsInfinite(C call) {
  if (!IsFloating(call[0].dtype())) return call.Spread(Known(0));
  const Ring below = Below(call.share(0), {1 - kLeastInfinite, kLeastInfinite});
  return Row(below, 0) + Not(Row(below, 1));
}

Ring And(C call) {
  if (call.dtype() == DType::kBool) return ExactProduct(call[0], call[1]);
  return integers::And(call.share(0), call.share(1), call.dtype());
}

Parts Invert(C call) {
  const DType dtype = call.dtype();
  return Known(dtype == DType::kBool ? 1 : dtype == DType::kUint8 ? UINT8_MAX : -1) - call.share(0);
}

Ring PowersOfTwo(const Tensor& exponents) {
  return BitwiseLeftShift(1, AsType(exponents, DType::kInt64));
}

Parts ShiftRight(C call) {
  const Tensor count = Minimum(AsType(call[1], DType::kInt64), kValueBits);
  return integers::DivideByPublic(call.share(0), PowersOfTwo(count));
}

}  // namespace

void AddLogicRules(Rules& rules) {
  rules["less"] = {[](C c) -> Parts { return Below(Difference(c), 0); }};
  rules["less_equal"] = {[](C c) -> Parts { return Below(Difference(c), 1); }};
  rules["equal"] = {[](C c) -> Parts { return integers::IsZero(Difference(c)); }};
  rules["signbit"] = {[](C c) -> Parts { return Below(c.share(0), 0); }};
  rules["isnan"] = {[](C c) -> Parts { return c.Spread(Known(0)); }};
  rules["isinf"] = {[](C c) -> Parts { return IsInfinite(c); }};
  rules["isfinite"] = {[](C c) -> Parts { return Not(IsInfinite(c)); }};
  rules["ops.where"] = {Where};
  rules["nn.relu"] = {Relu};
  rules["ops.gate"] = {Gate};
  rules["sign"] = {Sign};
  rules["abs"] = {[](C c) -> Parts { return 2 * Rectify(c.share(0)).value - c.share(0); }};
  rules["maximum"] = {[](C c) -> Parts { return c.share(1) + Rectify(Difference(c)).value; }};
  rules["minimum"] = {[](C c) -> Parts { return c.share(0) - Rectify(Difference(c)).value; }};
  rules["bitwise_and"] = {[](C c) -> Parts { return And(c); }};
  rules["bitwise_or"] = {[](C c) -> Parts { return c.share(0) + c.share(1) - And(c); }};
  rules["bitwise_xor"] = {[](C c) -> Parts { return c.share(0) + c.share(1) - 2 * And(c); }};
  rules["bitwise_invert"] = {Invert};
  rules["bitwise_left_shift"] = {
      .apply = [](C c) -> Parts { return c.share(0) * PowersOfTwo(c[1]); },
      .secret_operands = 1,
      .may_overflow = true};
  rules["bitwise_right_shift"] = {.apply = ShiftRight, .secret_operands = 1};
  // An op cannot check a secret argument, since its failure would tell.
  rules["ops.ensure"] = {[](C /*call*/) -> Parts { return Known(1); }};
}

}  // namespace tributary::secret
