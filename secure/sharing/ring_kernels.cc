#include "secure/sharing/ring_kernels.h"

#include <algorithm>
#include <array>

#include "tensor/kernels/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "secure/sharing/ring_kernels.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::secret::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<uint64_t, kPlaneWords>;
using Words = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr hn::Rebind<uint32_t, Tag> kHalfTag;

HWY_INLINE int64_t Lanes() { return static_cast<int64_t>(hn::Lanes(kTag)); }
HWY_INLINE Words Splat(int64_t word) { return hn::Set(kTag, static_cast<uint64_t>(word)); }

// At most `count` words.
HWY_INLINE Words Load(const int64_t* words, int64_t count = kPlaneWords) {
  const auto* const from = reinterpret_cast<const uint64_t*>(words);
  return count >= Lanes() ? hn::LoadU(kTag, from)
                          : hn::LoadN(kTag, from, std::max<int64_t>(count, 0));
}
HWY_INLINE void Store(Words words, int64_t* out, int64_t count = kPlaneWords) {
  auto* const to = reinterpret_cast<uint64_t*>(out);
  count >= Lanes() ? hn::StoreU(words, kTag, to) : hn::StoreN(words, kTag, to, count);
}

HWY_INLINE Words SubtractHalves(Words a, Words b) {
  const hn::Repartition<uint32_t, Tag> halves;
  return hn::BitCast(kTag, hn::Sub(hn::BitCast(halves, a), hn::BitCast(halves, b)));
}

// Whether the elements from `first` on have their bits set in `planes`.
HWY_INLINE auto IsSet(const int64_t* planes, int64_t first) {
  return hn::TestBit(Load(planes + first / kTile * kPlaneWords + first % kPlaneWords),
                     hn::Set(kTag, uint64_t{1} << (first % kTile / kPlaneWords)));
}

void FoldWords(Fold fold, int64_t* total, const void* words, int64_t count) {
  for (int64_t i = 0; i < count; i += Lanes()) {
    const Words a = Load(total + i, count - i);
    const Words b = Load(static_cast<const int64_t*>(words) + i, count - i);
    Store(fold == Fold::kAdd            ? hn::Add(a, b)
          : fold == Fold::kXor          ? hn::Xor(a, b)
          : fold == Fold::kSubtract     ? hn::Sub(a, b)
          : fold == Fold::kSubtractFrom ? hn::Sub(b, a)
                                        : SubtractHalves(a, b),
          total + i, count - i);
  }
}

// Some lanes of the 64 planes of a tile. Bit j of a lane is that of element 8j + lane.
struct Planes {
  // Of the elements from `first` on, each less `offset`. There are `count` of them.
  Planes(const int64_t* first, int64_t count, int64_t offset) {
    for (int j = 0; j < 64; ++j) {
      const int64_t before = std::min<int64_t>(j * kPlaneWords, count);
      bits[j] = hn::Sub(Load(first + before, count - before), Splat(offset));
    }
    // Transposes by swapping ever smaller blocks (Hacker's Delight, 7-3).
    uint64_t lower = 0xFFFFFFFF;
    for (int size = 32; size > 0; size /= 2, lower ^= lower << size) {
      for (int j = 0; j < 64; j = (j + size + 1) & ~size) {
        const Words differing = hn::And(hn::Xor(hn::ShiftRightSame(bits[j], size), bits[j + size]),
                                        hn::Set(kTag, lower));
        bits[j + size] = hn::Xor(bits[j + size], differing);
        bits[j] = hn::Xor(bits[j], hn::ShiftLeftSame(differing, size));
      }
    }
    top = bits[63];
    bits[63] = hn::Zero(kTag);
  }

  // Where `digit` has that value.
  HWY_INLINE Words Is(int digit, int value) const {
    const auto bit = [&](int i) {
      return (value >> i & 1) != 0 ? bits[4 * digit + i] : hn::Not(bits[4 * digit + i]);
    };
    return hn::And(hn::And(bit(0), bit(1)), hn::And(bit(2), bit(3)));
  }

  Words bits[64];
  Words top;
};

// Calls `visit(tile, lane, planes)` for each part of each tile.
template <typename Visit>
HWY_INLINE void ForEachPart(const int64_t* elements, int64_t count, int64_t offset, Visit visit) {
  for (int64_t tile = 0; tile < TilesOf(count); ++tile) {
    for (int64_t lane = 0; lane < kPlaneWords; lane += Lanes()) {
      const int64_t first = std::min(tile * kTile + lane, count);
      visit(tile, lane, Planes(elements + first, count - first, offset));
    }
  }
}

void Describe(const int64_t* masks, int64_t count, int64_t* planes) {
  ForEachPart(masks, count, 0, [&](int64_t tile, int64_t lane, const Planes& mask) {
    int64_t* next = planes + tile * kMaskPlanes * kPlaneWords + lane;
    for (int digit = 0; digit < kDigits; ++digit) {
      Words is_above = Splat(-1);
#pragma GCC unroll 15
      for (int value = 0; value < 15; ++value, next += kPlaneWords) {
        is_above = hn::Xor(is_above, mask.Is(digit, value));
        Store(is_above, next);
      }
    }
    Store(mask.top, next);
  });
}

void Compare(const int64_t* opened, int64_t count, int64_t threshold, const int64_t* planes,
             bool is_first, DigitPlanes out) {
  constexpr std::array kReversed = {0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15};
  ForEachPart(opened, count, threshold, [&](int64_t tile, int64_t lane, const Planes& known) {
    const Words truth = Splat(is_first ? -1 : 0);
    const int64_t* next = planes + tile * kMaskPlanes * kPlaneWords + lane;
    const int64_t at = tile * kPlaneWords + lane;
    for (int digit = 0; digit < kDigits; ++digit) {
      Words above = hn::Zero(kTag);
      Words at_least = hn::And(known.Is(digit, 0), truth);
#pragma GCC unroll 15
      for (int value = 0; value < 15; ++value, next += kPlaneWords) {
        const Words mask_is_above = Load(next);
        above = hn::Xor(above, hn::And(known.Is(digit, value), mask_is_above));
        at_least = hn::Xor(at_least, hn::And(known.Is(digit, value + 1), mask_is_above));
      }
      Store(above, out.mask_is_above + kReversed[digit] * out.stride + at);
      Store(hn::Xor(above, at_least), out.is_equal + kReversed[digit] * out.stride + at);
    }
    Store(hn::Xor(Load(next), hn::And(known.top, truth)), out.top + at);
  });
}

void ComplementWhere(const int64_t* planes, const int64_t* shares, const int64_t* wholes,
                     int64_t whole, int64_t count, int64_t* out) {
  for (int64_t i = 0; i < count; i += Lanes()) {
    const Words share = Load(shares + i, count - i);
    const Words all = wholes != nullptr ? Load(wholes + i, count - i) : Splat(whole);
    Store(hn::IfThenElse(IsSet(planes, i), hn::Sub(all, share), share), out + i, count - i);
  }
}

// The sum wrapped around if r had its top bit, and the sum has not.
void UnshiftWords(const int64_t* opened, const int64_t* upper, const int64_t* top, int bits,
                  bool is_first, int64_t count, int64_t* out) {
  const Words offset = Splat(int64_t{1} << (62 - bits));
  for (int64_t i = 0; i < count; i += Lanes()) {
    const Words sum = Load(opened + i, count - i);
    const Words wrap = hn::IfThenZeroElse(hn::TestBit(sum, Splat(INT64_MIN)),
                                          hn::ShiftLeftSame(Load(top + i, count - i), 64 - bits));
    const Words known = is_first ? hn::Sub(hn::ShiftRightSame(sum, bits), offset) : hn::Zero(kTag);
    Store(hn::Sub(hn::Add(known, wrap), Load(upper + i, count - i)), out + i, count - i);
  }
}

void FlipTops(const int64_t* shares, int64_t offset, int64_t count, int64_t* planes) {
  for (int64_t i = 0; i < count; i += Lanes()) {
    int64_t* const plane = planes + i / kTile * kPlaneWords + i % kPlaneWords;
    const Words top = hn::ShiftRight<63>(hn::Add(Load(shares + i, count - i), Splat(offset)));
    const auto place = static_cast<int>(i % kTile / kPlaneWords);
    Store(hn::Xor(Load(plane), hn::ShiftLeftSame(top, place)), plane);
  }
}

void SpreadBits(const int64_t* planes, int64_t count, void* halves) {
  for (int64_t i = 0; i < count; i += Lanes()) {
    hn::StoreN(hn::TruncateTo(kHalfTag, hn::IfThenElseZero(IsSet(planes, i), Splat(1))), kHalfTag,
               static_cast<uint32_t*>(halves) + i, count - i);
  }
}

void UnshiftPairWords(const int64_t* shares, const int64_t* flips, const void* halves, int bits,
                      bool is_first, int64_t count, int64_t* out) {
  const int64_t offset = is_first ? int64_t{1} << 62 : 0;
  const Words upward = Splat(is_first ? 0 : (int64_t{1} << bits) - 1);
  const Words one = Splat(is_first ? 1 : 0);
  for (int64_t i = 0; i < count; i += Lanes()) {
    const Words dealt = hn::PromoteTo(
        kTag, hn::LoadN(kHalfTag, static_cast<const uint32_t*>(halves) + i, count - i));
    const Words carry = hn::IfThenElse(IsSet(flips, i), hn::Sub(one, dealt), dealt);
    const Words low =
        hn::And(hn::Add(Load(shares + i, count - i), Splat(offset)), Splat(INT64_MAX));
    const Words excess = hn::Add(hn::ShiftLeftSame(carry, 63 - bits), Splat(offset >> bits));
    Store(hn::Sub(hn::ShiftRightSame(hn::Add(low, upward), bits), excess), out + i, count - i);
  }
}

void AddProductWords(const std::array<const int64_t*, 4>& abcd, int64_t count, int64_t* total) {
  for (int64_t i = 0; i < count; i += Lanes()) {
    const auto of = [&](int operand) { return Load(abcd[operand] + i, count - i); };
    const Words sum = hn::MulAdd(of(2), of(3), Load(total + i, count - i));
    Store(hn::MulAdd(of(0), of(1), sum), total + i, count - i);
  }
}

}  // namespace
}  // namespace tributary::secret::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary::secret::kernels {

HWY_EXPORT(FoldWords);
HWY_EXPORT(Describe);
HWY_EXPORT(Compare);
HWY_EXPORT(ComplementWhere);
HWY_EXPORT(UnshiftWords);
HWY_EXPORT(FlipTops);
HWY_EXPORT(SpreadBits);
HWY_EXPORT(UnshiftPairWords);
HWY_EXPORT(AddProductWords);

void FoldInto(Fold fold, int64_t* total, const void* words, int64_t count) {
  HWY_DYNAMIC_DISPATCH(FoldWords)(fold, total, words, count);
}

void DescribeMasks(const int64_t* masks, int64_t count, int64_t* planes) {
  HWY_DYNAMIC_DISPATCH(Describe)(masks, count, planes);
}

void CompareDigits(const int64_t* opened, int64_t count, int64_t threshold, const int64_t* planes,
                   bool is_first, DigitPlanes out) {
  HWY_DYNAMIC_DISPATCH(Compare)(opened, count, threshold, planes, is_first, out);
}

void Complement(const int64_t* planes, const int64_t* shares, const int64_t* wholes, int64_t whole,
                int64_t count, int64_t* out) {
  HWY_DYNAMIC_DISPATCH(ComplementWhere)(planes, shares, wholes, whole, count, out);
}

void Unshift(const int64_t* opened, const int64_t* upper, const int64_t* top, int bits,
             bool is_first, int64_t count, int64_t* out) {
  HWY_DYNAMIC_DISPATCH(UnshiftWords)(opened, upper, top, bits, is_first, count, out);
}

void FlipWhereTop(const int64_t* shares, int64_t offset, int64_t count, int64_t* planes) {
  HWY_DYNAMIC_DISPATCH(FlipTops)(shares, offset, count, planes);
}

void Spread(const int64_t* planes, int64_t count, void* halves) {
  HWY_DYNAMIC_DISPATCH(SpreadBits)(planes, count, halves);
}

void UnshiftPair(const int64_t* shares, const int64_t* flips, const void* halves, int bits,
                 bool is_first, int64_t count, int64_t* out) {
  HWY_DYNAMIC_DISPATCH(UnshiftPairWords)(shares, flips, halves, bits, is_first, count, out);
}

void AddProducts(const std::array<const int64_t*, 4>& abcd, int64_t count, int64_t* total) {
  HWY_DYNAMIC_DISPATCH(AddProductWords)(abcd, count, total);
}

}  // namespace tributary::secret::kernels
#endif
