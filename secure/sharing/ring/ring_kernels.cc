#include "secure/sharing/ring/ring_kernels.h"

#include <algorithm>
#include <array>

#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "secure/sharing/ring/ring_kernels.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::secret::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<uint64_t, kPlaneWords>;
using Vector = hn::Vec<Tag>;
constexpr Tag kTag;

HWY_INLINE int64_t Lanes() { return static_cast<int64_t>(hn::Lanes(kTag)); }
HWY_INLINE Vector Splat(int64_t word) { return hn::Set(kTag, static_cast<uint64_t>(word)); }

// At most `count` words.
HWY_INLINE Vector Load(const int64_t* words, int64_t count = kPlaneWords) {
  const auto* const from = reinterpret_cast<const uint64_t*>(words);
  return count >= Lanes() ? hn::LoadU(kTag, from)
                          : hn::LoadN(kTag, from, std::max<int64_t>(count, 0));
}
HWY_INLINE void Store(Vector words, int64_t* out, int64_t count = kPlaneWords) {
  auto* const to = reinterpret_cast<uint64_t*>(out);
  count >= Lanes() ? hn::StoreU(words, kTag, to) : hn::StoreN(words, kTag, to, count);
}

void FoldWords(Fold fold, int64_t* total, const void* words, int64_t count, int64_t* upper) {
  for (int64_t i = 0; i < count; i += Lanes()) {
    const Vector a = Load(total + i, count - i);
    const Vector b = Load(static_cast<const int64_t*>(words) + i, count - i);
    const Vector result = fold == Fold::kAdd   ? hn::Add(a, b)
                          : fold == Fold::kXor ? hn::Xor(a, b)
                                               : hn::Sub(a, b);
    Store(result, total + i, count - i);
    if (upper == nullptr) continue;
    const Vector carry = fold == Fold::kAdd ? hn::IfThenElseZero(hn::Lt(result, b), Splat(1))
                                            : hn::IfThenElseZero(hn::Lt(a, b), Splat(-1));
    Store(hn::Add(Load(upper + i, count - i), carry), upper + i, count - i);
  }
}

// Some lanes of the 64 planes of a tile. Bit j of a lane is that of element 8j + lane.
struct Planes {
  // Of the elements from `first` on, each less `offset`. There are `count` of them.
  Planes(const int64_t* first, int64_t count, int64_t offset, bool has_sign) {
    for (int j = 0; j < 64; ++j) {
      const int64_t before = std::min<int64_t>(j * kPlaneWords, count);
      bits[j] = hn::Sub(Load(first + before, count - before), Splat(offset));
    }
    // Transposes by swapping ever smaller blocks (Hacker's Delight, 7-3).
    uint64_t lower = 0xFFFFFFFF;
    for (int size = 32; size > 0; size /= 2, lower ^= lower << size) {
      for (int j = 0; j < 64; j = (j + size + 1) & ~size) {
        const Vector differing = hn::And(hn::Xor(hn::ShiftRightSame(bits[j], size), bits[j + size]),
                                         hn::Set(kTag, lower));
        bits[j + size] = hn::Xor(bits[j + size], differing);
        bits[j] = hn::Xor(bits[j], hn::ShiftLeftSame(differing, size));
      }
    }
    top = bits[63];
    if (has_sign) bits[63] = hn::Zero(kTag);
  }

  // Where `digit` has that value.
  HWY_INLINE Vector Is(int digit, int value) const {
    const auto bit = [&](int i) {
      return (value >> i & 1) != 0 ? bits[4 * digit + i] : hn::Not(bits[4 * digit + i]);
    };
    return hn::And(hn::And(bit(0), bit(1)), hn::And(bit(2), bit(3)));
  }

  Vector bits[64];
  Vector top;
};

// Calls `visit(tile, lane, planes)` for each part of each tile.
template <typename Visit>
HWY_INLINE void ForEachPart(const int64_t* elements, int64_t count, int64_t offset, bool has_sign,
                            Visit visit) {
  for (int64_t tile = 0; tile < TilesOf(count); ++tile) {
    for (int64_t lane = 0; lane < kPlaneWords; lane += Lanes()) {
      const int64_t first = std::min(tile * kTile + lane, count);
      visit(tile, lane, Planes(elements + first, count - first, offset, has_sign));
    }
  }
}

void Describe(const int64_t* masks, int64_t count, bool has_sign, int64_t* planes) {
  ForEachPart(masks, count, 0, has_sign, [&](int64_t tile, int64_t lane, const Planes& mask) {
    int64_t* next = planes + tile * kMaskPlanes * kPlaneWords + lane;
    for (int digit = 0; digit < kDigits; ++digit) {
      Vector is_above = Splat(-1);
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
  const bool has_sign = out.top != nullptr;
  ForEachPart(
      opened, count, threshold, has_sign, [&](int64_t tile, int64_t lane, const Planes& known) {
        const Vector truth = Splat(is_first ? -1 : 0);
        const int64_t* next = planes + tile * kMaskPlanes * kPlaneWords + lane;
        const int64_t at = tile * kPlaneWords + lane;
        for (int digit = 0; digit < kDigits; ++digit) {
          Vector above = hn::Zero(kTag);
          Vector at_least = hn::And(known.Is(digit, 0), truth);
#pragma GCC unroll 15
          for (int value = 0; value < 15; ++value, next += kPlaneWords) {
            const Vector mask_is_above = Load(next);
            above = hn::Xor(above, hn::And(known.Is(digit, value), mask_is_above));
            at_least = hn::Xor(at_least, hn::And(known.Is(digit, value + 1), mask_is_above));
          }
          Store(above, out.mask_is_above + kReversed[digit] * out.stride + at);
          Store(hn::Xor(above, at_least), out.is_equal + kReversed[digit] * out.stride + at);
        }
        if (has_sign) Store(hn::Xor(Load(next), hn::And(known.top, truth)), out.top + at);
      });
}

}  // namespace
}  // namespace tributary::secret::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary::secret::kernels {

HWY_EXPORT(FoldWords);
HWY_EXPORT(Describe);
HWY_EXPORT(Compare);

void FoldInto(Fold fold, int64_t* total, const void* words, int64_t count, int64_t* upper) {
  HWY_DYNAMIC_DISPATCH(FoldWords)(fold, total, words, count, upper);
}

void DescribeMasks(const int64_t* masks, int64_t count, bool has_sign, int64_t* planes) {
  HWY_DYNAMIC_DISPATCH(Describe)(masks, count, has_sign, planes);
}

void CompareDigits(const int64_t* opened, int64_t count, int64_t threshold, const int64_t* planes,
                   bool is_first, DigitPlanes out) {
  HWY_DYNAMIC_DISPATCH(Compare)(opened, count, threshold, planes, is_first, out);
}

}  // namespace tributary::secret::kernels
#endif
