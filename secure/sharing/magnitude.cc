#include "secure/sharing/magnitude.h"

#include <algorithm>

#include "secure/sharing/polynomials.h"
#include "secure/sharing/protocols.h"
#include "secure/sharing/session.h"
#include "tensor/functions.h"

namespace tributary::secret {
namespace {

constexpr int kStep = 8;
constexpr int kLargestShift = 56;
constexpr int kTop = kValueBits + 1;

}  // namespace

// Finding the highest bit in two steps takes sixteen comparisons, and not sixty.
Normalized::Normalized(const Ring& x) {
  std::vector<int64_t> thresholds = {1};
  std::vector<int64_t> factors = {0};
  for (int shift = kLargestShift; shift >= 0; shift -= kStep) {
    thresholds.push_back(PowerOfTwo(kTop - shift));
    factors.push_back(PowerOfTwo(shift));
  }
  factors.push_back(0);
  std::vector<int64_t> stand_ins(factors.size());
  stand_ins.front() = PowerOfTwo(kLargestShift);
  stand_ins.back() = PowerOfTwo(kTop) - 1;
  below_eights_ = Below(x, thresholds);
  const Ring own = Lookup(below_eights_, {factors, stand_ins});
  const Ring near = Times(x, Row(own, 0)) + Row(own, 1);

  thresholds.clear();
  for (int shift = kStep - 1; shift > 0; --shift) thresholds.push_back(PowerOfTwo(kTop - shift));
  below_rest_ = Below(near, thresholds);
  mantissa_ = Truncate(Times(near, OfRest(PowerOfTwo)), kValueBits - kFineBits - 1) -
              Known(3 * PowerOfTwo(kFineBits));
}

Ring Normalized::OfEights(const std::function<int64_t(int)>& function, bool is_zero_at_zero) const {
  std::vector<int64_t> table = {is_zero_at_zero ? 0 : function(kLargestShift)};
  for (int shift = kLargestShift; shift >= 0; shift -= kStep) table.push_back(function(shift));
  table.push_back(function(0));
  return Row(Lookup(below_eights_, {table}), 0);
}

Ring Normalized::OfRest(const std::function<int64_t(int)>& function) const {
  std::vector<int64_t> table;
  for (int shift = kStep - 1; shift >= 0; --shift) table.push_back(function(shift));
  return Row(Lookup(below_rest_, {table}), 0);
}

Ring Limbs(const Ring& x) {
  const Ring upper = Truncate(x, kFineBits);
  return Stack({upper, x - upper * PowerOfTwo(kFineBits)});
}

Ring TimesFine(const Ring& fine, const Ring& limbs) {
  const Ring products = Times(fine, limbs);
  return Row(products, 0) + Truncate(Row(products, 1), kFineBits);
}

Ring Inverse(const Ring& x) {
  const Normalized normal(Flat(x));
  const Ring fine = Polynomial(normal.mantissa(), [](double t) { return 2 / (t + 3); });
  const Ring scale = Times(normal.OfEights(PowerOfTwo), normal.OfRest(PowerOfTwo));
  return Reshape(TimesFine(fine, Limbs(scale)), x.dims());
}

Ring WideProduct(const Ring& a, const Ring& b, int bits) {
  const Dims dims = Broadcast(a.dims(), b.dims());
  // With the limbs on an axis of their own, before all that broadcast.
  const auto split = [&dims](const Ring& x, int axis) {
    Dims shape(2 + dims.size() - x.rank(), 1);
    shape[axis] = 2;
    shape.insert(shape.end(), x.dims().begin(), x.dims().end());
    return Reshape(Limbs(x), shape);
  };
  const Ring left = split(a, 0);
  const Ring products = Reshape(Times(left, split(b, 1)), {4, Product(dims)});
  const Ring middle = Row(products, 1) + Row(products, 2) + Truncate(Row(products, 3), kFineBits);
  return Reshape(
      Row(products, 0) * PowerOfTwo(2 * kFineBits - bits) + Truncate(middle, bits - kFineBits),
      dims);
}

}  // namespace tributary::secret
