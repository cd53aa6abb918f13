#include "tensor/cpu/float_moves.h"

#include <algorithm>
#include <utility>

#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/float_moves.cc"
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

constexpr hn::ScalableTag<float> kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);

// Calls `move(from, to)` for each row.
template <typename Move>
HWY_INLINE void EachRow(const ThreeAxes size, const float* from, const ThreeAxes from_strides,
                        float* to, const ThreeAxes to_strides, const Move move) {
  for (int64_t plane = 0; plane < size.planes;
       ++plane, from += from_strides.planes, to += to_strides.planes) {
    for (int64_t row = 0; row < size.rows; ++row)
      move(from + row * from_strides.rows, to + row * to_strides.rows);
  }
}

// A vector of the elements that lie `kStep` apart. It reads nothing beyond the last of them.
template <int kStep, typename D>
HWY_INLINE auto LoadApart(D d, const float* from) {
  constexpr int64_t kCount = hn::MaxLanes(D());
  if constexpr (kStep == 0) {
    return hn::Set(d, *from);
  } else if constexpr (kStep == 1 || kCount == 1) {
    return hn::LoadU(d, from);
  } else {
    return hn::ConcatEven(d, hn::Reverse2(d, hn::LoadU(d, from + kCount - 1)), hn::LoadU(d, from));
  }
}

// Its vectors are as wide as a row allows. The last of a row overlaps the one before it.
template <int kStep, int kCount = kLanes>
void InVectors(const ThreeAxes& size, const float* from, const ThreeAxes& from_strides, float* to,
               const ThreeAxes& to_strides) {
  if constexpr (kCount > 1) {
    if (size.columns < kCount)
      return InVectors<kStep, kCount / 2>(size, from, from_strides, to, to_strides);
  }
  const int64_t last = size.columns - kCount;
  EachRow(size, from, from_strides, to, to_strides, [last](const float* in, float* out) HWY_ATTR {
    const hn::FixedTag<float, kCount> d;
    for (int64_t i = 0; i < last; i += kCount)
      hn::StoreU(LoadApart<kStep>(d, in + kStep * i), d, out + i);
    hn::StoreU(LoadApart<kStep>(d, in + kStep * last), d, out + last);
  });
}

void Copy(const ThreeAxes& size, const float* from, const ThreeAxes& from_strides, float* to,
          const ThreeAxes& to_strides) {
  const int64_t step = from_strides.columns;
  if (step == 0) return InVectors<0>(size, from, from_strides, to, to_strides);
  if (step == 1) return InVectors<1>(size, from, from_strides, to, to_strides);
  if (step == 2) return InVectors<2>(size, from, from_strides, to, to_strides);
  EachRow(size, from, from_strides, to, to_strides, [&](const float* in, float* out) {
    for (int64_t i = 0; i < size.columns; ++i) out[i] = in[i * step];
  });
}

void Weave(const ThreeAxes& size, int64_t ways, const float* from, const ThreeAxes& from_strides,
           float* to, const ThreeAxes& to_strides) {
  const int64_t count = size.columns, apart = from_strides.columns;
  if (ways == 1)
    return Copy(size, from, {from_strides.planes, from_strides.rows, 1}, to, to_strides);
#if HWY_TARGET != HWY_SCALAR
  if (ways == 2) {
    return EachRow(
        size, from, from_strides, to, to_strides, [=](const float* in, float* out) HWY_ATTR {
          const hn::Half<decltype(kTag)> half;
          const auto widen = [](auto x) HWY_ATTR { return hn::ResizeBitCast(kTag, x); };
          int64_t i = 0;
          for (; i + kLanes <= count; i += kLanes) {
            const auto even = widen(hn::LoadU(half, in + i / 2)),
                       odd = widen(hn::LoadU(half, in + apart + i / 2));
            hn::StoreU(hn::InterleaveWholeLower(kTag, even, odd), kTag, out + i);
          }
          if (i == count) return;
          const auto even = hn::LoadN(kTag, in + i / 2, (count - i + 1) / 2);
          const auto odd = hn::LoadN(kTag, in + apart + i / 2, (count - i) / 2);
          hn::StoreN(hn::InterleaveWholeLower(kTag, even, odd), kTag, out + i, count - i);
        });
  }
#endif
  EachRow(size, from, from_strides, to, to_strides, [=](const float* in, float* out) {
    for (int64_t way = 0; way < ways; ++way) {
      for (int64_t i = 0; way + i * ways < count; ++i) out[way + i * ways] = in[way * apart + i];
    }
  });
}

}  // namespace
}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary {

HWY_EXPORT(Transpose);
HWY_EXPORT(Copy);
HWY_EXPORT(Weave);

void TransposeFloats(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                     int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(Transpose)(from, from_stride, to, to_stride, rows, columns);
}

void CopyFloats(const ThreeAxes& size, const float* from, const ThreeAxes& from_strides, float* to,
                const ThreeAxes& to_strides) {
  HWY_DYNAMIC_DISPATCH(Copy)(size, from, from_strides, to, to_strides);
}

void WeaveFloats(const ThreeAxes& size, int64_t ways, const float* from,
                 const ThreeAxes& from_strides, float* to, const ThreeAxes& to_strides) {
  HWY_DYNAMIC_DISPATCH(Weave)(size, ways, from, from_strides, to, to_strides);
}

}  // namespace tributary
#endif
