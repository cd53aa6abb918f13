#include <algorithm>
#include <cmath>

#include "secure/sharing/protocols/integers.h"
#include "secure/sharing/rules/bounds.h"
#include "secure/sharing/rules/rules.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"
#include "tensor/ops/secrecy.h"

// Sums, whole quotients and conversions. They are all exact.
namespace tributary::secret {
namespace {

using Parts = Secret::Parts;
using C = const Call&;

// A whole number as one of this dtype.
Parts AsNumber(const Parts& whole, DType dtype) {
  if (!IsFloating(dtype)) return whole;
  return Checked(
      {whole.share * PowerOfTwo(FractionBits()), {std::ldexp(whole.extent.bound, FractionBits())}});
}

Parts AddOrSubtract(C call) {
  const Ring result = OnShares(call, 2);
  if (call.dtype() == DType::kBool) return result - ExactProduct(call[0], call[1]);
  const Extent first = SumOf(call[0], 1);
  return {result, Plus(first, SumOf(call[1], 1))};
}

Parts Quotient(C call) {
  if (IsSecret(call[1])) {
    const Parts a = Within(call[0], kCheckedBound);
    return {integers::Divide(a.share, Within(call[1], kCheckedBound).share), {a.extent.bound + 1}};
  }
  const Parts a = IsFloating(call.dtype()) ? Within(call[0], kWordBound) : Wrapped(call[0]);
  return {integers::DivideByPublic(a.share, Encode(call[1], FractionBits())), {a.extent.bound + 1}};
}

Parts Remainder(C call) {
  const Ring multiple = ExactProduct(FromShare(Quotient(call), DType::kInt64), call[1]);
  // The operands of an int64 may not have wrapped around yet, and then neither has this.
  const bool is_exact = call.dtype() != DType::kInt64 ||
                        Either(ExtentOf(call[0]), ExtentOf(call[1])).bound < kWordBound;
  // A secret divisor may be zero, which leaves the dividend.
  const Extent extent =
      IsSecret(call[1]) ? Either(ExtentOf(call[0]), ExtentOf(call[1])) : ExtentOf(call[1]);
  return {call.share(0) - multiple, is_exact ? extent : Extent()};
}

Parts Floor(C call) {
  if (!IsFloating(call.dtype())) return PartsOf(call[0]);
  const int64_t one = PowerOfTwo(FractionBits());
  return {integers::ShiftRight(call.share(0), FractionBits()) * one,
          Plus(ExtentOf(call[0]), {static_cast<double>(one)})};
}

Parts Cast(C call) {
  const DType from = call[0].dtype();
  const DType to = call.dtype();
  if (from == to || (IsFloating(from) && IsFloating(to))) return PartsOf(call[0]);
  if (to == DType::kBool) {
    const Comparands number(call[0]);
    return Known(1) - integers::IsZero(number.a.share, number.span);
  }
  if (!PromotesTo(from, to) && !IsFloating(from)) return integers::Wrap(call.share(0), to);
  if (!IsFloating(from)) return AsNumber(Wrapped(call[0]), to);
  const Ring x = Within(call[0], kWordBound).share;
  const Ring whole =
      integers::ShiftRight(x + Below(x, 0) * (PowerOfTwo(FractionBits()) - 1), FractionBits());
  if (to == DType::kInt64) return {whole, {std::ldexp(kWordBound, -FractionBits())}};
  // Like a plain float, it saturates.
  const int64_t lowest = to == DType::kUint8 ? 0 : INT32_MIN;
  const int64_t highest = to == DType::kUint8 ? UINT8_MAX : INT32_MAX;
  const Ring beyond = Rectify(Stack({Known(lowest) - whole, whole - Known(highest)})).value;
  return whole + Row(beyond, 0) - Row(beyond, 1);
}

}  // namespace

void AddArithmeticRules(Rules& rules) {
  for (const char* const name : {"add", "subtract"})
    rules[name] = {.apply = AddOrSubtract, .may_overflow = true};
  rules["negative"] = {.apply = Moved<>, .may_overflow = true};
  rules["floor_divide"] = {.apply = [](C call) { return AsNumber(Quotient(call), call.dtype()); },
                           .may_overflow = true};
  rules["remainder"] = {Remainder};
  rules["floor"] = {Floor};
  rules["ops.cast"] = {Cast};
}

}  // namespace tributary::secret
