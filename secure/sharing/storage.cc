#include "secure/sharing/storage.h"

#include <cmath>

#include "secure/sharing/protocols/integers.h"
#include "secure/sharing/rules/bounds.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"

namespace tributary::secret {

Stored Store(const Tensor& x) {
  if (!IsFloating(x.dtype()) || ExtentOf(x).may_be_infinite)
    return {ToDecode(x), IsFloating(x.dtype())};
  return {Low(Checked(PartsOf(x), kCheckedBound).share), false};
}

Tensor Restore(const Stored& stored, DType dtype) {
  // An int64 is wrapped around when something needs its upper half.
  if (dtype == DType::kInt64) return FromShare(Widen(stored.share), dtype);
  if (!IsFloating(dtype) || !stored.may_be_infinite)
    return FromShare({Lift(stored.share), {kCheckedBound}}, dtype);
  const auto [finite, signs] =
      Separate(integers::Wrap(Widen(stored.share), DType::kInt64), kLeastInfinite);
  return FromShare(
      {finite + signs * WideScalar(kWideInfinity), {std::ldexp(1.0, kInfinityBits), true}}, dtype);
}

Words ToDecode(const Tensor& x) {
  const Secret::Parts parts = PartsOf(x);
  if (parts.extent.may_be_infinite) {
    const auto [finite, signs] = Separate(parts.share);
    Ranges().ExpectExactly(finite);
    return Low(finite + signs * kInfinity);
  }
  if (IsFloating(x.dtype()) && parts.extent.bound > std::ldexp(1.0, kValueBits))
    Ranges().ExpectExactly(parts.share);
  return Low(parts.share);
}

}  // namespace tributary::secret
