#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "secure/sharing/protocols/protocols.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"

// A secret is tiny beside the ring. So if r is uniform, then x + r almost never wraps around, and x
// is the difference of x + r and r as signed integers. Each of the two is scaled and rounded down
// apart, and what the roundings lose cancels on average.
//
// Two parties hold such a pair already: one share, and the negative of the other. More parties open
// x + r, and the dealer scales r.
namespace tributary::secret {
namespace {

// A double as an integer of 53 bits times a power of two, so that its products are exact.
class Factor {
 public:
  explicit Factor(double value) {
    if (!std::isfinite(value)) throw Error("secret-channel", "the dealer got a malformed order");
    int exponent = 0;
    mantissa_ = static_cast<int64_t>(std::frexp(value, &exponent) * 0x1p53);
    shift_ = std::clamp(53 - exponent, -127, 191);
  }

  // `x` counts with its sign. The result is rounded down, modulo 2^128.
  Uint128 Times(Uint128 x) const {
    if (shift_ <= 0) return x * static_cast<Uint128>(mantissa_) << -shift_;
    const Int128 lower = Int128{static_cast<uint64_t>(x)} * mantissa_;
    // The whole product, without its lowest 64 bits.
    const Int128 upper = Int128{static_cast<int64_t>(x >> 64)} * mantissa_ + (lower >> 64);
    if (shift_ >= 64) return upper >> (shift_ - 64);
    return static_cast<Uint128>(upper) << (64 - shift_) | static_cast<uint64_t>(lower) >> shift_;
  }

 private:
  int64_t mantissa_;
  int shift_;
};

// The terms of an order are the shape of its result, and then that of its factors.
Ring TimesFactors(const Order& order, const Ring& x, bool is_negated = false) {
  const std::vector<Factor> factors(order.factors.begin(), order.factors.end());
  const auto times = [is_negated, elements = Elements(x)](const Factor& factor, int64_t i) {
    return is_negated ? -factor.Times(-elements[i]) : factor.Times(elements[i]);
  };
  if (factors.size() == 1)
    return Generate(x.dims(), [times, only = factors[0]](int64_t i) { return times(only, i); });
  const Tensor places = BroadcastTo(Reshape(Iota(std::ssize(factors)), order.Term(1)), x.dims());
  return Generate(x.dims(), [&, place = places.data<int64_t>()](int64_t i) {
    return times(factors[place[i]], i);
  });
}

Needs ScalingNeeds(const Order& order) {
  const Dims& dims = order.Term(0);
  CheckValid({DType::kInt64, dims});
  return {{{dims}}, {{dims}}, 1, 2 * Product(dims)};
}

}  // namespace

constexpr Protocol kScaling = {ScalingNeeds, [](const Order& order, const Tensors& masks) {
                                 return Tensors{TimesFactors(order, masks[0])};
                               }};

Ring Scale(const Ring& x, const Tensor& factors) {
  const Dims dims = Broadcast(x.dims(), factors.dims());
  const Tensor doubles = AsType(factors, DType::kFloat64);
  const std::span<const double> numbers = doubles.values<double>();
  const Order order{&kScaling, {dims, factors.dims()}, {numbers.begin(), numbers.end()}};
  const Ring spread = x.dims() == dims ? x : BroadcastTo(x, dims);
  Session& session = Session::Current();
  if (session.parties() == 2) {
    if (session.is_rehearsal()) return Phantom(dims);
    // Shares that are scaled down again and again would stop being uniform.
    return TimesFactors(order, Refreshed(spread), !session.is_first());
  }
  const std::optional<Tensors> masks = session.Begin(order);
  if (!masks) return Phantom(dims);
  const Ring opened = session.Open({spread + (*masks)[0]})[0];
  const Ring dealt = session.Corrections()[0];
  return session.is_first() ? TimesFactors(order, opened) - dealt : -dealt;
}

Ring Truncate(const Ring& x, int bits) { return bits == 0 ? x : Scale(x, std::ldexp(1.0, -bits)); }

}  // namespace tributary::secret
