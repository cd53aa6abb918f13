#include "tensor/cpu/transpose.h"

#include <algorithm>
#include <utility>

#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/transpose.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Moves squares that are as wide as a vector, or as the matrix allows.
template <int kSide>
void InSquares(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  if constexpr (kSide > 1) {
    if (std::min(rows, columns) < kSide)
      return InSquares<kSide / 2>(from, from_stride, to, to_stride, rows, columns);
  }
  const hn::FixedTag<float, kSide> d;
  // The last square of a row or a column overlaps the one before it.
  for (int64_t top = 0; top < rows; top += kSide) {
    const int64_t i = std::min(top, rows - kSide);
    for (int64_t left = 0; left < columns; left += kSide) {
      const int64_t j = std::min(left, columns - kSide);
      hn::Vec<decltype(d)> square[kSide], next[kSide];
#pragma GCC unroll 16
      for (int k = 0; k < kSide; ++k) square[k] = hn::LoadU(d, from + (i + k) * from_stride + j);
      if constexpr (kSide > 1) {
        // Each perfect shuffle moves one bit of an element's row into its column.
#pragma GCC unroll 4
        for (int bit = 1; bit < kSide; bit *= 2) {
#pragma GCC unroll 8
          for (int k = 0; k < kSide / 2; ++k) {
            next[2 * k] = hn::InterleaveWholeLower(d, square[k], square[k + kSide / 2]);
            next[2 * k + 1] = hn::InterleaveWholeUpper(d, square[k], square[k + kSide / 2]);
          }
#pragma GCC unroll 16
          for (int k = 0; k < kSide; ++k) square[k] = next[k];
        }
      }
#pragma GCC unroll 16
      for (int k = 0; k < kSide; ++k) hn::StoreU(square[k], d, to + (j + k) * to_stride + i);
    }
  }
}

void Transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  InSquares<hn::MaxLanes(hn::ScalableTag<float>())>(from, from_stride, to, to_stride, rows,
                                                    columns);
}

}  // namespace
}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary {

HWY_EXPORT(Transpose);

void TransposeFloats(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                     int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(Transpose)(from, from_stride, to, to_stride, rows, columns);
}

}  // namespace tributary
#endif
