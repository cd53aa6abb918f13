#include <utility>

#include "base/error.h"
#include "secure/sharing/protocols/protocols.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"

// The parties open c = x + r. The top bit of x is then the XOR of the top bits of c and r and the
// borrow from their lower bits, which is whether r's lower bits are above c's. The dealer shares,
// bit by bit, a table for each four-bit digit of r, from which each party reads how that digit
// compares with the digit of c. Rounds of AND gates join the digits in pairs. A last round turns
// the bit into a number, through a random bit that is dealt in both forms (Rotaru and Wood 2019). A
// threshold only shifts c.
namespace tributary::secret {
namespace {

using kernels::Fold;
using kernels::kPlaneWords;

enum Mask { kValue, kUpperEqual, kLower, kBit };
enum Correction { kTables, kGates, kBitAsNumber, kBitTimesValue };

struct Sizes {
  explicit Sizes(const Order& order)
      : count(order.Number(0, 0, kMaxElements)),
        thresholds(order.Number(1, 0, kMaxElements / (count + kernels::kTile))),
        multiplies(order.Number(2, 0, thresholds == 1) == 1),
        halves(order.Number(3, 1, 2)),
        words(kernels::TilesOf(count) * kPlaneWords) {}

  int64_t digits() const { return halves * kernels::kDigits; }
  Sharing opened() const { return multiplies || halves == 2 ? Sharing::kRing : Sharing::kWords; }

  int64_t count;
  int64_t thresholds;
  bool multiplies;
  int64_t halves;  // How many halves of each number are compared.
  int64_t words;   // The words that hold one bit of every element.
};

Needs ComparisonNeeds(const Order& order) {
  const Sizes sizes(order);
  const auto [count, thresholds, multiplies, halves, words] = sizes;
  const int64_t all = thresholds * words;
  const int64_t nodes = sizes.digits() - 1;
  constexpr Sharing kBits = Sharing::kBits;
  return {{{{count}, sizes.opened()},
           {{nodes, 1, all}, kBits},
           {{nodes, 2, all}, kBits},
           {{all}, kBits}},
          {{{halves, kernels::kMaskPlanes, words}, kBits},
           {{nodes, 2, all}, kBits},
           {{thresholds, count}},
           {{multiplies ? count : 0}}},
          5 + halves,
          count * WordsOf(sizes.opened()) + (3 * nodes + 1) * all};
}

// For each threshold and element, `value(bit, element, index)`. The bit is the element's in that
// threshold's row of `planes`, as zero or all ones, and the index counts through all rows.
template <typename Function>
Ring ByBit(const Sizes& sizes, const Words& planes, Function value) {
  return Generate({sizes.thresholds, sizes.count},
                  [&, row = planes.data<int64_t>(), i = int64_t{0}](int64_t index) mutable {
                    if (i == sizes.count) i = 0, row += sizes.words;
                    const int64_t bit = row[kernels::WordOf(i)] >> kernels::PlaceOf(i) & 1;
                    return value(static_cast<Uint128>(-bit), i++, index);
                  });
}

Tensors DealComparison(const Order& order, const Tensors& masks) {
  const Sizes sizes(order);
  Words tables = AllocateWords({sizes.halves, kernels::kMaskPlanes, sizes.words});
  for (int64_t half = 0; half < sizes.halves; ++half) {
    kernels::DescribeMasks(
        (half == 0 ? Low : High)(masks[kValue]).data<int64_t>(), sizes.count,
        half == sizes.halves - 1,
        tables.mutable_data<int64_t>() + half * kernels::kMaskPlanes * sizes.words);
  }
  const Ring bits = ByBit(sizes, masks[kBit], [](Uint128 bit, int64_t, int64_t) { return -bit; });
  return {tables, masks[kUpperEqual] & masks[kLower], bits,
          sizes.multiplies ? Row(bits, 0) * masks[kValue] : Widen(AllocateWords({0}))};
}

// For each digit, `digits` says whether the mask's digit is above the opened one, and whether the
// two are equal. The more significant of two neighbours is in the second half. It decides the
// comparison unless it is equal.
Words JoinDigits(const Session& session, Words digits, const Tensors& masks, const Words& gates) {
  for (int64_t half = digits.dims()[0] / 2; half > 0; half /= 2) {
    const auto nodes = [half](const Words& all) { return all.Rows(half - 1, 2 * half - 1); };
    const Words lower = digits.Rows(0, half);
    const Words upper = digits.Rows(half, 2 * half);
    const Words equal_mask = nodes(masks[kUpperEqual]);
    const Tensors opened = session.Open(
        {BitwiseXor(Narrow(upper, 1, 1, 1), equal_mask), BitwiseXor(lower, nodes(masks[kLower]))},
        Fold::kXor);
    const Words both =
        BitwiseXor(BitwiseXor(opened[0] & lower, equal_mask & opened[1]), nodes(gates));
    digits = BitwiseXor(both, upper & Tensor::Of<int64_t>({2, 1}, {-1, 0}));
  }
  return Row(Row(digits, 0), 0);
}

// Shares of the sign of `opened - threshold - mask`, as a row of planes for each threshold.
Words Signs(const Session& session, const Sizes& sizes, const Ring& opened,
            const std::vector<Int128>& thresholds, const Tensors& masks, const Tensors& dealt) {
  const int64_t all = sizes.thresholds * sizes.words;
  Words digits = AllocateWords({sizes.digits(), 2, all});
  Words top = AllocateWords({all});
  for (int64_t row = 0; row < sizes.thresholds; ++row) {
    // In bit-reversed order, the digits of the two halves alternate.
    const auto compare = [&](const Words& half, int64_t number, Int128 threshold) {
      int64_t* const above = digits.mutable_data<int64_t>() + number * 2 * all + row * sizes.words;
      int64_t* const sign = top.mutable_data<int64_t>() + row * sizes.words;
      kernels::CompareDigits(half.data<int64_t>(), sizes.count, static_cast<int64_t>(threshold),
                             Row(dealt[kTables], number).data<int64_t>(), session.is_first(),
                             {above, above + all, sizes.halves * 2 * all,
                              number == sizes.halves - 1 ? sign : nullptr});
    };
    if (sizes.halves == 1) {
      compare(Low(opened), 0, thresholds[row]);
      continue;
    }
    const Ring shifted = opened - WideScalar(thresholds[row]);
    compare(Low(shifted), 0, 0);
    compare(High(shifted), 1, 0);
  }
  return BitwiseXor(top, JoinDigits(session, digits, masks, dealt[kGates]));
}

// The bits and, if it `multiplies`, their products with `x`, which is flat.
std::pair<Ring, Ring> Compare(const Ring& x, const std::vector<Int128>& thresholds, Span span,
                              bool multiplies) {
  const int64_t rows = std::ssize(thresholds);
  const Order order{&kComparison,
                    {{x.size()}, {rows}, {multiplies}, {span == Span::kWord ? 1 : 2}}};
  Session& session = Session::Current();
  const std::optional<Tensors> masks = session.Begin(order);
  if (!masks) return {Phantom({rows, x.size()}), Phantom({1, x.size()})};
  const Sizes sizes(order);
  const Ring opened =
      session.Open({(sizes.opened() == Sharing::kRing ? x : Low(x)) + (*masks)[kValue]})[0];
  const Tensors dealt = session.Corrections();
  const Words signs = Signs(session, sizes, opened, thresholds, *masks, dealt);
  const Words flips = session.Open({BitwiseXor(signs, (*masks)[kBit])}, Fold::kXor)[0];

  // Where the dealt bit is the opposite of the sign, a share becomes `whole - share`.
  const auto flipped = [](Uint128 flip, Uint128 share, Uint128 whole) {
    return (share ^ flip) - flip + (whole & flip);
  };
  const Elements bit(dealt[kBitAsNumber]);
  const Ring bits =
      ByBit(sizes, flips, [=, one = session.is_first()](Uint128 flip, int64_t, int64_t i) {
        return flipped(flip, bit[i], one);
      });
  if (!multiplies) return {bits, {}};
  return {bits, ByBit(sizes, flips,
                      [=, own = Elements(x), sum = Elements(opened),
                       masked = Elements(dealt[kBitTimesValue])](Uint128 flip, int64_t i, int64_t) {
                        return flipped(flip, sum[i] * bit[i] - masked[i], own[i]);
                      })};
}

}  // namespace

const Protocol kComparison = {ComparisonNeeds, DealComparison};

Ring Below(const Ring& x, const std::vector<Int128>& thresholds, Span span) {
  Dims dims = x.dims();
  dims.insert(dims.begin(), std::ssize(thresholds));
  return Reshape(Compare(Flat(x), thresholds, span, false).first, dims);
}

Ring Below(const Ring& x, Int128 threshold, Span span) {
  return Row(Below(x, std::vector{threshold}, span), 0);
}

Rectified Rectify(const Ring& x, Span span) {
  const auto [is_positive, negated] = Compare(-Flat(x), {0}, span, true);
  return {Reshape(is_positive, x.dims()), Reshape(-negated, x.dims())};
}

}  // namespace tributary::secret
