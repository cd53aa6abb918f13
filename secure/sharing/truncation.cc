#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "secure/sharing/protocols.h"
#include "secure/sharing/session.h"
#include "tensor/functions.h"

// Let y = x + 2^62, which has no top bit. Three or more parties open y + r, where r is uniform. The
// sum wrapped around exactly if r has its top bit and the sum has not. The parties scale the sum,
// the dealer scales r, and what the two roundings lose cancels on average.
//
// Two parties open only a bit. The lower 63 bits of their shares add up to y and a carry, which is
// set if the shares' top bits differ. Each scales its own lower bits, one rounding down and one up.
namespace tributary::secret {
namespace {

constexpr int64_t kOffset = PowerOfTwo(kProductBits);

Needs NeedsOf(int64_t count) { return {{{{count}}}, {{{count}}, {{count}}}, 1, count}; }

template <typename Function>
Ring Generate(int64_t count, const Function& element) {
  Ring ring = AllocateRing({count});
  auto* const out = ring.mutable_data<int64_t>();
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<int64_t>(element(i));
  return ring;
}

Ring ShiftedDown(const Ring& mask, int64_t bits) {
  const auto* const words = mask.data<uint64_t>();
  return Generate(mask.size(), [=](int64_t i) { return words[i] >> bits; });
}

Ring OpenMasked(const Session& session, const Ring& x, const Ring& mask) {
  const Ring masked = Flat(x) + mask;
  return session.Open({session.is_first() ? masked + kOffset : masked})[0];
}

// A double as an integer of 53 bits times a power of two, so that its products are exact.
class Factor {
 public:
  explicit Factor(double value) {
    if (!std::isfinite(value))
      throw Error("secret-range", "a secret cannot be multiplied by a number that is not finite");
    // So that its product with a carry is whole.
    if (std::abs(value) < 1) value = std::round(value * 0x1p63) * 0x1p-63;
    int exponent = 0;
    mantissa_ = static_cast<int64_t>(std::frexp(value, &exponent) * 0x1p53);
    shift_ = std::clamp(53 - exponent, -64, 127);
  }

  // Rounded down, modulo 2^64.
  uint64_t Times(__int128 x) const {
    const __int128 product = x * mantissa_;
    return shift_ >= 0 ? product >> shift_ : static_cast<unsigned __int128>(product) << -shift_;
  }

 private:
  int64_t mantissa_;
  int shift_;
};

// The factors of a scaling, whose terms are the shape of its result and then their own.
class Factors {
 public:
  explicit Factors(const Order& order) : factors_(order.factors.begin(), order.factors.end()) {
    if (factors_.size() == 1) return;
    const Tensor places = Reshape(Iota(std::ssize(factors_)), order.Term(1));
    places_ = BroadcastTo(places, order.Term(0));
  }

  const Factor& operator[](int64_t i) const {
    return factors_[places_.defined() ? places_.data<int64_t>()[i] : 0];
  }

 private:
  std::vector<Factor> factors_;
  Tensor places_;
};

Needs ScalingNeeds(const Order& order) {
  CheckValid({DType::kInt64, order.Term(0)});
  return NeedsOf(Product(order.Term(0)));
}

Tensors DealScaling(const Order& order, const Tensors& masks) {
  const Factors factors(order);
  const auto* const mask = masks[0].data<uint64_t>();
  return {Generate(masks[0].size(), [&](int64_t i) { return factors[i].Times(mask[i]); }),
          ShiftedDown(masks[0], 63)};
}

// A shift of up to this many bits needs only the lower half of a carry's share.
constexpr int kNarrowBits = 31;

bool IsNarrow(const Order& order) { return order.Number(1, 0, 1) == 1; }

Needs CarryNeeds(const Order& order) {
  const int64_t count = order.Number(0, 0, kMaxElements);
  const int64_t words = kernels::TilesOf(count) * kernels::kPlaneWords;
  const Field bits = {{IsNarrow(order) ? (count + 1) / 2 : count},
                      IsNarrow(order) ? Sharing::kHalves : Sharing::kSum};
  return {{{{words}, Sharing::kBits}}, {bits}, 1, words};
}

// Where an element's bit in `planes` is set, `one - share`, and elsewhere `share`.
Ring Flipped(const Ring& planes, const Ring& shares, int64_t one) {
  Ring result = AllocateRing(shares.dims());
  kernels::Complement(planes.data<int64_t>(), shares.data<int64_t>(), nullptr, one, shares.size(),
                      result.mutable_data<int64_t>());
  return result;
}

Tensors DealCarry(const Order& order, const Tensors& masks) {
  const int64_t count = order.Number(0, 0, kMaxElements);
  if (!IsNarrow(order)) return {Flipped(masks[0], Zeros({count}, DType::kInt64), 1)};
  Ring halves = AllocateRing({(count + 1) / 2});
  if (count > 0) halves.mutable_data<int64_t>()[halves.size() - 1] = 0;
  kernels::Spread(masks[0].data<int64_t>(), count, halves.mutable_data());
  return {halves};
}

// Where each element's carry differs from a dealt bit. Nothing in a rehearsal.
std::optional<Ring> OpenCarries(Session& session, const Ring& x, bool is_narrow) {
  std::optional<Tensors> masks = session.Begin({&kCarry, {{x.size()}, {is_narrow}}});
  if (!masks) return std::nullopt;
  kernels::FlipWhereTop(x.data<int64_t>(), session.is_first() ? kOffset : 0, x.size(),
                        masks->front().mutable_data<int64_t>());
  return session.Open(*std::move(masks), Sharing::kBits)[0];
}

Ring TruncateInPair(Session& session, const Ring& x, int bits) {
  if (bits > kNarrowBits) return Scale(x, std::ldexp(1.0, -bits));
  const std::optional<Ring> flips = OpenCarries(session, x, true);
  if (!flips) return Phantom(x.dims());
  Ring result = AllocateRing(x.dims());
  kernels::UnshiftPair(x.data<int64_t>(), flips->data<int64_t>(),
                       session.Corrections()[0].data<int64_t>(), bits, session.is_first(), x.size(),
                       result.mutable_data<int64_t>());
  return result;
}

Ring ScaleInPair(Session& session, const Ring& x, const Factors& factors) {
  const std::optional<Ring> flips = OpenCarries(session, x, false);
  if (!flips) return Phantom(x.dims());
  const Ring carries = Flipped(*flips, session.Corrections()[0], session.is_first() ? 1 : 0);
  const auto share = [is_first = session.is_first(), &factors, own = x.data<uint64_t>(),
                      carry = carries.data<uint64_t>()](int64_t i) {
    const __int128 low = (own[i] + (is_first ? kOffset : 0)) & INT64_MAX;
    const uint64_t scaled = is_first ? factors[i].Times(low - kOffset) : -factors[i].Times(-low);
    return scaled - carry[i] * factors[i].Times(__int128{1} << 63);
  };
  return Reshape(Generate(x.size(), share), x.dims());
}

}  // namespace

const Protocol kCarry = {CarryNeeds, DealCarry};

constexpr Protocol kTruncation = {
    [](const Order& order) { return NeedsOf(order.Number(0, 0, kMaxElements)); },
    [](const Order& order, const Tensors& masks) {
      return Tensors{ShiftedDown(masks[0], order.Number(1, 1, kProductBits)),
                     ShiftedDown(masks[0], 63)};
    }};

const Protocol kScaling = {ScalingNeeds, DealScaling};

Ring Truncate(const Ring& x, int bits) {
  if (bits == 0) return x;
  Session& session = Session::Current();
  if (session.parties() == 2) return TruncateInPair(session, x, bits);
  const std::optional<Tensors> masks = session.Begin({&kTruncation, {{x.size()}, {bits}}});
  if (!masks) return Phantom(x.dims());
  const Ring opened = OpenMasked(session, x, (*masks)[0]);
  const Tensors dealt = session.Corrections();
  Ring result = AllocateRing(x.dims());
  kernels::Unshift(opened.data<int64_t>(), dealt[0].data<int64_t>(), dealt[1].data<int64_t>(), bits,
                   session.is_first(), x.size(), result.mutable_data<int64_t>());
  return result;
}

Ring Scale(const Ring& x, const Tensor& factors) {
  const Dims dims = Broadcast(x.dims(), factors.dims());
  const Tensor wide = AsType(factors, DType::kFloat64);
  const std::span<const double> numbers = wide.values<double>();
  const Order order{&kScaling, {dims, factors.dims()}, {numbers.begin(), numbers.end()}};
  const Factors exact(order);
  Session& session = Session::Current();
  if (session.parties() == 2)
    return ScaleInPair(session, x.is_dense() ? BroadcastTo(x, dims) : Phantom(dims), exact);
  const std::optional<Tensors> masks = session.Begin(order);
  if (!masks) return Phantom(dims);
  const Ring opened = OpenMasked(session, BroadcastTo(x, dims), (*masks)[0]);
  const Tensors dealt = session.Corrections();
  const auto share = [&, is_first = session.is_first()](int64_t i) {
    const __int128 sum = opened.data<uint64_t>()[i];
    const __int128 if_wrapped = sum >> 63 != 0 ? sum : sum + (__int128{1} << 64);
    const uint64_t plain = exact[i].Times(sum - kOffset);
    const uint64_t more = exact[i].Times(if_wrapped - kOffset) - plain;
    return (is_first ? plain : 0) + more * dealt[1].data<uint64_t>()[i] -
           dealt[0].data<uint64_t>()[i];
  };
  return Reshape(Generate(opened.size(), share), dims);
}

}  // namespace tributary::secret
