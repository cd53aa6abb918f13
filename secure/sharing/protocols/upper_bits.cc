#include "secure/sharing/protocols/protocols.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"

// The protocols between a number's lower bits and its upper ones. Lift supplies the upper ones, and
// Excess finds whether they hold anything. Both first add an offset that makes the number positive.
namespace tributary::secret {
namespace {

int64_t CountOf(const Order& order) { return order.Number(0, 0, kMaxElements); }

// Excess keeps the 64 bits from this one on.
constexpr int kCut = kValueBits + 1;

Words UpperBits(const Ring& x, Uint128 offset = 0) {
  return GenerateWords(
      x.dims(), [=, elements = Elements(x)](int64_t i) { return (elements[i] + offset) >> kCut; });
}

int64_t PackedSize(int64_t bits) { return (bits + 63) / 64; }
uint64_t BitOf(const uint64_t* packed, int64_t i) { return packed[i >> 6] >> (i & 63) & 1; }

// A share of `bit`, or of `1 - bit` if it `flips`.
uint64_t Flipped(uint64_t bit, uint64_t flips, bool is_first) {
  return ((bit ^ -flips) + flips) + (is_first ? flips : 0);
}

// If the number has no upper bits, then those of its two shares add up to 0 or, where their lower
// bits carry, to -1. The carry is therefore the parity of that sum, which each party has a share
// of. The parties open it under a dealt bit.
Words ExcessOfPair(Session& session, const Ring& x) {
  std::optional<Tensors> masks = session.Begin({&kCarry, {{x.size()}}});
  if (!masks) return Phantom(x.dims());
  const bool is_first = session.is_first();
  const Words upper = UpperBits(x, is_first ? PowerOfTwo(kValueBits) : 0);
  const auto* const own = upper.data<uint64_t>();
  auto* const parities = masks->front().mutable_data<uint64_t>();
  for (int64_t i = 0, count = x.size(); i < count; ++i)
    parities[i >> 6] ^= (own[i] & 1) << (i & 63);
  const Words flips = session.Open(*std::move(masks), kernels::Fold::kXor)[0];
  const Words bits = session.Corrections()[0];
  return GenerateWords(x.dims(),
                       [=, flip = flips.data<uint64_t>(), bit = bits.data<uint64_t>()](int64_t i) {
                         return own[i] + Flipped(bit[i], BitOf(flip, i), is_first);
                       });
}

// Works like ExcessOfPair on x + r and r, whose upper bits differ by 0 or 1.
Words ExcessOfMany(Session& session, const Ring& x) {
  const std::optional<Tensors> masks = session.Begin({&kUpperBits, {{x.size()}}});
  if (!masks) return Phantom(x.dims());
  const Words upper = UpperBits(session.Open({x + (*masks)[0]})[0], PowerOfTwo(kValueBits));
  const Tensors dealt = session.Corrections();
  return GenerateWords(
      x.dims(), [is_first = session.is_first(), sum = upper.data<uint64_t>(),
                 mask = dealt[0].data<uint64_t>(), parity = dealt[1].data<uint64_t>()](int64_t i) {
        return (is_first ? sum[i] : 0) - mask[i] - Flipped(parity[i], sum[i] & 1, is_first);
      });
}

// One mask in the ring, which hides that many words of each element, and two words from the dealer.
template <int kOpened>
Needs NeedsOfTwoWords(const Order& order) {
  const int64_t count = CountOf(order);
  const Field words{{count}, Sharing::kWords};
  return {{{{count}}}, {words, words}, 1, kOpened * count};
}

}  // namespace

constexpr Protocol kCarry = {[](const Order& order) -> Needs {
                               const int64_t count = CountOf(order);
                               return {{{{PackedSize(count)}, Sharing::kBits}},
                                       {{{count}, Sharing::kWords}},
                                       1,
                                       PackedSize(count)};
                             },
                             [](const Order& order, const Tensors& masks) {
                               const auto bit = [packed = masks[0].data<uint64_t>()](int64_t i) {
                                 return BitOf(packed, i);
                               };
                               return Tensors{GenerateWords({CountOf(order)}, bit)};
                             }};

constexpr Protocol kUpperBits = {NeedsOfTwoWords<2>, [](const Order&, const Tensors& masks) {
                                   const Words upper = UpperBits(masks[0]);
                                   return Tensors{upper, upper & 1};
                                 }};

constexpr Protocol kLift = {NeedsOfTwoWords<1>, [](const Order&, const Tensors& masks) {
                              return Tensors{High(masks[0]),
                                             AsType(Low(masks[0]) < 0, DType::kInt64)};
                            }};

Words Excess(const Ring& x) {
  Session& session = Session::Current();
  return Reshape((session.parties() == 2 ? ExcessOfPair : ExcessOfMany)(session, Flat(x)),
                 x.dims());
}

// x + 2^62 has no top bit. So its sum with the lower half of a mask wrapped around exactly if that
// half has its top bit and the sum has not (Escudero and others 2020).
Ring Lift(const Words& x) {
  constexpr uint64_t kOffset = PowerOfTwo(62);
  Session& session = Session::Current();
  const std::optional<Tensors> masks = session.Begin({&kLift, {{x.size()}}});
  if (!masks) return Phantom(x.dims());
  const Words opened = session.Open({Flat(x) + Low((*masks)[0])})[0];
  const Tensors dealt = session.Corrections();
  return Generate(x.dims(), [is_first = session.is_first(), sums = opened.data<uint64_t>(),
                             mask = Elements((*masks)[0]), high = dealt[0].data<uint64_t>(),
                             top = dealt[1].data<uint64_t>()](int64_t i) {
    const uint64_t sum = sums[i] + kOffset;
    const uint64_t upper = high[i] + (sum >> 63 == 0 ? top[i] : 0);
    return (is_first ? Uint128{sum} - kOffset : 0) - mask[i] + (Uint128{upper} << 64);
  });
}

}  // namespace tributary::secret
