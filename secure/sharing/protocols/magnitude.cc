#include "secure/sharing/protocols/magnitude.h"

#include <algorithm>
#include <cmath>

#include "secure/sharing/protocols/protocols.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"

namespace tributary::secret {
namespace {

constexpr int kStep = 8;
constexpr int kLargestShift = 56;

}  // namespace

// Finding the highest bit in two steps takes fifteen comparisons, and not sixty.
Normalized::Normalized(const Ring& x, bool is_signed) : is_signed_(is_signed) {
  std::vector<Int128> thresholds = {1};
  for (int shift = kLargestShift; shift > 0; shift -= kStep)
    thresholds.push_back(PowerOfTwo(kTop + 1 - shift));
  if (is_signed) {
    for (const Int128 threshold : std::vector(thresholds))
      thresholds.insert(thresholds.begin(), 1 - threshold);
  }
  const std::vector<int64_t> factors = TableOfEights(PowerOfTwo, 0);
  const std::vector<int64_t> stand_ins =
      TableOfEights([](int) { return 0; }, PowerOfTwo(kLargestShift));
  below_eights_ = Below(x, thresholds);
  const Ring own = Lookup(below_eights_, {factors, stand_ins});
  const Ring near = Times(x, Row(own, 0)) + Row(own, 1);

  thresholds.clear();
  for (int shift = kStep - 1; shift > 0; --shift)
    thresholds.push_back(PowerOfTwo(kTop + 1 - shift));
  below_rest_ = Below(near, thresholds);
  mantissa_ = Truncate(Times(near, OfRest(PowerOfTwo)), kTop - kFineBits - 1) -
              Known(3 * PowerOfTwo(kFineBits));
}

// The table has an entry for each interval between the thresholds of the first step.
std::vector<int64_t> Normalized::TableOfEights(const std::function<int64_t(int)>& function,
                                               int64_t at_zero) const {
  std::vector<int64_t> table = {at_zero};
  for (int shift = kLargestShift; shift >= 0; shift -= kStep) {
    table.push_back(function(shift));
    if (is_signed_) table.insert(table.begin(), -table.back());
  }
  return table;
}

Ring Normalized::OfEights(const std::function<int64_t(int)>& function, bool is_zero_at_zero) const {
  const int64_t at_zero = is_zero_at_zero ? 0 : function(kLargestShift);
  return Row(Lookup(below_eights_, {TableOfEights(function, at_zero)}), 0);
}

Ring Normalized::OfRest(const std::function<int64_t(int)>& function) const {
  std::vector<int64_t> table;
  for (int shift = kStep - 1; shift >= 0; --shift) table.push_back(function(shift));
  return Row(Lookup(below_rest_, {table}), 0);
}

Reciprocal Reciprocal::Of(const Ring& x) {
  const Normalized normal(Flat(x), true);
  const Ring fine = Polynomial(normal.mantissa(), [](double t) { return 2 / (t + 3); });
  const Ring scale = secret::Times(normal.OfEights(PowerOfTwo), normal.OfRest(PowerOfTwo));
  return {Reshape(fine, x.dims()), Reshape(scale, x.dims())};
}

// `a` is scaled in two parts, since the whole would be too near the size of the ring to truncate.
Ring Reciprocal::Times(const Ring& a, int bits) const {
  constexpr int kSplit = 30;
  constexpr int kGuardBits = 2;
  const int shift = Normalized::kTop - bits - kGuardBits;
  const Ring upper = Truncate(a, kSplit);
  // The parts have an axis of their own, before all that broadcast.
  Dims shape(1 + Broadcast(a.dims(), scale.dims()).size(), 1);
  shape[0] = 2;
  const Tensor factors =
      Tensor::Of<double>(shape, {std::ldexp(1.0, kSplit - shift), std::ldexp(1.0, -shift)});
  std::ranges::copy(a.dims(), shape.end() - a.rank());
  const Ring parts = Reshape(Stack({upper, a - upper * PowerOfTwo(kSplit)}), shape);
  const Ring scaled = Scale(secret::Times(parts, scale), factors);
  return Truncate(secret::Times(Row(scaled, 0) + Row(scaled, 1), fine), kFineBits + kGuardBits);
}

}  // namespace tributary::secret
