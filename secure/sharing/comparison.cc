#include <utility>

#include "base/error.h"
#include "secure/sharing/protocols.h"
#include "secure/sharing/session.h"
#include "tensor/functions.h"

// The parties open c = x + r. The top bit of x is then those of c and r, and the borrow from their
// lower bits, which is whether r's are above c's. The dealer shares, bit by bit, a table for each
// four-bit digit of r, from which each party reads how it compares with the digit of c. Four rounds
// of AND gates join the sixteen digits. A last one turns the bit into a number, through a random
// bit that is dealt in both forms (Rotaru and Wood 2019). A threshold only shifts c.
namespace tributary::secret {
namespace {

using kernels::kDigits;
using kernels::kPlaneWords;

// Of the tree that joins the digits.
constexpr int64_t kNodes = kDigits - 1;

enum Mask { kValue, kUpperEqual, kLower, kBit };
enum Correction { kTables, kGates, kBitAsNumber, kBitTimesValue };

struct Sizes {
  explicit Sizes(const Order& order)
      : count(order.Number(0, 0, kMaxElements)),
        thresholds(order.Number(1, 0, kMaxElements / (count + kernels::kTile))),
        multiplies(order.Number(2, 0, thresholds == 1) == 1),
        words(kernels::TilesOf(count) * kPlaneWords) {}

  int64_t count;
  int64_t thresholds;
  bool multiplies;
  int64_t words;  // Of one bit of every element.
};

Needs ComparisonNeeds(const Order& order) {
  const auto [count, thresholds, multiplies, words] = Sizes(order);
  const int64_t all = thresholds * words;
  constexpr Sharing kBits = Sharing::kBits;
  return {{{{count}}, {{kNodes, 1, all}, kBits}, {{kNodes, 2, all}, kBits}, {{all}, kBits}},
          {{{kernels::kMaskPlanes, words}, kBits},
           {{kNodes, 2, all}, kBits},
           {{thresholds, count}},
           {{multiplies ? count : 0}}},
          6,
          count + (3 * kNodes + 1) * all};
}

// See kernels::Complement. Each row of `shares` has its own planes.
Ring Complement(const Ring& planes, const Ring& shares, const Ring& whole) {
  const int64_t rows = shares.dims()[0];
  const int64_t count = shares.dims()[1];
  Ring result = AllocateRing(shares.dims());
  for (int64_t row = 0; row < rows; ++row) {
    kernels::Complement(planes.data<int64_t>() + row * (planes.size() / rows),
                        shares.data<int64_t>() + row * count,
                        whole.rank() > 0 ? whole.data<int64_t>() : nullptr,
                        whole.rank() > 0 ? 0 : whole.As<int64_t>(), count,
                        result.mutable_data<int64_t>() + row * count);
  }
  return result;
}

Tensors DealComparison(const Order& order, const Tensors& masks) {
  const Sizes sizes(order);
  Ring tables = AllocateRing({kernels::kMaskPlanes, sizes.words});
  kernels::DescribeMasks(masks[kValue].data<int64_t>(), sizes.count,
                         tables.mutable_data<int64_t>());
  const Ring bits =
      Complement(masks[kBit], Zeros({sizes.thresholds, sizes.count}, DType::kInt64), 1);
  return {tables, masks[kUpperEqual] & masks[kLower], bits,
          sizes.multiplies ? bits * masks[kValue] : AllocateRing({0})};
}

// `digits` has, for each, whether the mask's is above and whether it is equal. The more significant
// of two neighbours is in the second half. It decides, unless it is equal.
Ring JoinDigits(const Session& session, Ring digits, const Tensors& masks, const Ring& gates) {
  for (int64_t half = kDigits / 2; half > 0; half /= 2) {
    const auto nodes = [half](const Ring& all) { return all.Rows(half - 1, 2 * half - 1); };
    const Ring lower = digits.Rows(0, half);
    const Ring upper = digits.Rows(half, 2 * half);
    const Ring equal_mask = nodes(masks[kUpperEqual]);
    const Tensors opened = session.Open(
        {BitwiseXor(Narrow(upper, 1, 1, 1), equal_mask), BitwiseXor(lower, nodes(masks[kLower]))},
        Sharing::kBits);
    const Ring both =
        BitwiseXor(BitwiseXor(opened[0] & lower, equal_mask & opened[1]), nodes(gates));
    digits = BitwiseXor(both, upper & Tensor::Of<int64_t>({2, 1}, {-1, 0}));
  }
  return Row(Row(digits, 0), 0);
}

// The bits and, if it `multiplies`, their products with `x`, which is flat.
std::pair<Ring, Ring> Compare(const Ring& x, const std::vector<int64_t>& thresholds,
                              bool multiplies) {
  const int64_t rows = std::ssize(thresholds);
  const Order order{&kComparison, {{x.size()}, {rows}, {multiplies}}};
  Session& session = Session::Current();
  const std::optional<Tensors> masks = session.Begin(order);
  if (!masks) return {Phantom({rows, x.size()}), Phantom({1, x.size()})};
  const Ring opened = session.Open({x + (*masks)[kValue]})[0];
  const Tensors dealt = session.Corrections();

  const int64_t words = Sizes(order).words;
  Ring digits = AllocateRing({kDigits, 2, rows * words});
  Ring top = AllocateRing({rows * words});
  for (int64_t row = 0; row < rows; ++row) {
    int64_t* const above = digits.mutable_data<int64_t>() + row * words;
    kernels::CompareDigits(
        opened.data<int64_t>(), x.size(), thresholds[row], dealt[kTables].data<int64_t>(),
        session.is_first(),
        {above, above + rows * words, 2 * rows * words, top.mutable_data<int64_t>() + row * words});
  }
  const Ring sign = BitwiseXor(top, JoinDigits(session, digits, *masks, dealt[kGates]));
  const Ring flips = session.Open({BitwiseXor(sign, (*masks)[kBit])}, Sharing::kBits)[0];

  const Ring bits = Complement(flips, dealt[kBitAsNumber], Known(1));
  if (!multiplies) return {bits, {}};
  return {bits, Complement(flips, opened * dealt[kBitAsNumber] - dealt[kBitTimesValue], x)};
}

}  // namespace

const Protocol kComparison = {ComparisonNeeds, DealComparison};

Ring Below(const Ring& x, const std::vector<int64_t>& thresholds) {
  Dims dims = x.dims();
  dims.insert(dims.begin(), std::ssize(thresholds));
  return Reshape(Compare(Flat(x), thresholds, false).first, dims);
}

Ring Below(const Ring& x, int64_t threshold) { return Row(Below(x, std::vector{threshold}), 0); }

Rectified Rectify(const Ring& x) {
  const auto [is_positive, negated] = Compare(-Flat(x), {0}, true);
  return {Reshape(is_positive, x.dims()), Reshape(-negated, x.dims())};
}

}  // namespace tributary::secret
