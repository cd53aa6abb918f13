#include "secure/sharing/rules/bounds.h"

#include <algorithm>
#include <cmath>

#include "secure/sharing/protocols/integers.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"

namespace tributary::secret {
namespace {

using Parts = Secret::Parts;

// Sums of infinities stay below this, so that Excess can still see them.
constexpr double kEndlessBound = 0x1p123;
// A public number from this size on may be a mask, since a few of them add up to leave the range.
constexpr double kLeastMask = 0x1p57;

}  // namespace

Extent ExtentOf(const Tensor& x) {
  if (x.is_wrapper()) return ExtentOf(x.Unwrap());
  if (const auto* const secret = x.kind<Secret>()) return secret->parts.extent;
  const auto largest = MaxOrZero(Abs(AsType(x.Detach(), DType::kFloat64)), {}).As<double>();
  if (!IsFloating(x.dtype())) return {largest};
  const double bound = std::ldexp(largest, FractionBits()) + 1;
  if (bound < kLeastMask) return {bound};
  return {std::ldexp(1.0, kInfinityBits), true};
}

Parts PartsOf(const Tensor& x) { return {ShareOf(x), ExtentOf(x)}; }

Extent Either(const Extent& a, const Extent& b) {
  return {std::max(a.bound, b.bound), a.may_be_infinite || b.may_be_infinite};
}

Extent Plus(const Extent& a, const Extent& b) {
  return {a.bound + b.bound, a.may_be_infinite || b.may_be_infinite};
}

Extent SumOf(const Tensor& x, double terms) {
  Extent extent = ExtentOf(x);
  const double limit = extent.may_be_infinite ? kEndlessBound : kCheckableBound;
  if (IsFloating(x.dtype()) && extent.bound * terms > limit / 2)
    extent = Within(x, kCheckedBound).extent;
  extent.bound *= terms;
  return extent;
}

Parts Wrapped(const Tensor& x) {
  Parts parts = PartsOf(x);
  if (x.is_dense() || x.dtype() != DType::kInt64 || parts.extent.bound < kWordBound) return parts;
  return {integers::Wrap(parts.share, DType::kInt64), {0x1p63}};
}

Parts Checked(Parts x, double limit) {
  if (x.extent.bound <= limit && !x.extent.may_be_infinite) return x;
  Ranges().Expect(x.share);
  x.extent = {kCheckedBound};
  return x;
}

Parts Within(const Tensor& x, double limit) {
  const Parts parts = Checked(Wrapped(x), limit);
  const auto* const secret = x.kind<Secret>();
  if (secret != nullptr && IsFloating(x.dtype())) secret->parts.extent = parts.extent;
  return parts;
}

Comparands::Comparands(const Tensor& left, const Tensor& right)
    : a(Wrapped(left)), b(Wrapped(right)) {
  const Extent sum = Plus(a.extent, b.extent);
  // A check costs much less than comparing the upper halves.
  if (IsFloating(left.dtype()) && !sum.may_be_infinite && sum.bound >= kWordBound) {
    a = Within(left, kCheckedBound);
    b = Within(right, kCheckedBound);
  }
  span = a.extent.bound + b.extent.bound < kWordBound ? Span::kWord : Span::kWhole;
}

Ring Comparands::difference() const { return a.share - b.share; }

Separated Separate(const Ring& x, Int128 limit) {
  const Ring below = Below(x, {1 - limit, limit}, Span::kWhole);
  return {Times(x, Row(below, 1) - Row(below, 0)), Known(1) - Row(below, 1) - Row(below, 0)};
}

}  // namespace tributary::secret
