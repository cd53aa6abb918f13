// What the kernels that keep a tile of sums in registers share. Highway includes it once for each
// instruction set.
#if defined(TRIBUTARY_TENSOR_CPU_LINALG_REGISTER_TILES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TRIBUTARY_TENSOR_CPU_LINALG_REGISTER_TILES_INL_H_
#undef TRIBUTARY_TENSOR_CPU_LINALG_REGISTER_TILES_INL_H_
#else
#define TRIBUTARY_TENSOR_CPU_LINALG_REGISTER_TILES_INL_H_
#endif

#include <cstdint>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tributary::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A tile's sums fill the registers, of which AVX-512 has 32 and the others 16.
inline constexpr bool kHasManyRegisters = HWY_TARGET <= HWY_AVX3;
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = kHasManyRegisters ? 4 : 2;
inline constexpr int kDotRows = kHasManyRegisters ? 6 : 3;
inline constexpr int kDotColumns = 4;

// Unrolled, so that arrays of vectors are registers.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TRIB_EACH(count, i) _Pragma("GCC unroll 8") for (int i = 0; i < (count); ++i)

// Calls `visit(first, count)` for runs that are no longer than `most`, and whose lengths differ by
// at most one.
template <typename Visit>
HWY_INLINE void InEvenRuns(int64_t size, int64_t most, const Visit& visit) {
  if (size <= most) return visit(0, size);
  const int64_t runs = (size + most - 1) / most, least = size / runs, longer = size % runs;
  for (int64_t run = 0, first = 0; run < runs; ++run) {
    const int64_t count = least + (run < longer);
    visit(first, count);
    first += count;
  }
}

#if HWY_TARGET != HWY_SCALAR
template <typename D>
HWY_INLINE auto SumOfBlocks(D d, hn::Vec<D> x) {
  if constexpr (hn::MaxLanes(d) == kDotColumns) {
    return x;
  } else {
    const hn::Half<D> half;
    return SumOfBlocks(half, hn::Add(hn::LowerHalf(half, x), hn::UpperHalf(half, x)));
  }
}

// The total of each vector's lanes, all by the same tree.
template <typename D, typename V>
HWY_INLINE void Totals(D d, const V (&sums)[kDotColumns], float* totals) {
  const auto pair = [d](V x, V y) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(d, x, y), hn::InterleaveUpper(d, x, y));
  };
  hn::StoreU(SumOfBlocks(d, pair(pair(sums[0], sums[2]), pair(sums[1], sums[3]))),
             hn::Full128<float>(), totals);
}
#endif

template <typename D, typename V, typename T>
HWY_INLINE void Totals(D d, const V (&sums)[kDotColumns], T* totals) {
  TRIB_EACH(kDotColumns, j) totals[j] = hn::ReduceSum(d, sums[j]);
}

}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
