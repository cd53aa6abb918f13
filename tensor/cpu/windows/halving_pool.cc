#include "tensor/cpu/windows/halving_pool.h"

#include <algorithm>

#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/windows/halving_pool.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename D, typename V>
HWY_INLINE auto Beats(D /*d*/, V later, V earlier) {
  return hn::Not(hn::Or(hn::Le(later, earlier), hn::IsNaN(earlier)));
}

// One row of a vector's worth of windows.
template <int kWidth, typename D>
struct WindowRow {
  HWY_INLINE WindowRow(D d, const float* x) : best(hn::LoadU(d, x)) {
    if constexpr (kWidth == 2) {
      hn::Vec<D> left, right;
      hn::LoadInterleaved2(d, x, left, right);
      is_right = Beats(d, right, left);
      best = hn::IfThenElse(is_right, right, left);
    }
  }

  HWY_INLINE void Spread(D d, hn::Vec<D> values, float* to) const {
    if constexpr (kWidth == 2) {
      hn::StoreInterleaved2(hn::IfThenZeroElse(is_right, values),
                            hn::IfThenElseZero(is_right, values), d, to);
    } else {
      hn::StoreU(values, d, to);
    }
  }

  hn::Vec<D> best;
  hn::Mask<D> is_right{};
};

// Writes the maxima to `out`, or spreads `pooled` there if that is given.
template <int kWidth, int kLanes = hn::MaxLanes(hn::ScalableTag<float>())>
void Pool(const HalvedPlanes shape, const float* x, const float* pooled, float* out) {
  const int64_t width = shape.width, rows = shape.height / 2, columns = width / kWidth;
  if constexpr (kLanes > 1) {
    if (columns < kLanes) return Pool<kWidth, kLanes / 2>(shape, x, pooled, out);
  }
  const hn::FixedTag<float, kLanes> d;
  for (int64_t plane = 0; plane < shape.planes; ++plane) {
    for (int64_t row = 0; row < rows; ++row) {
      // The last vector of a row overlaps the one before it.
      for (int64_t next = 0; next < columns; next += kLanes) {
        const int64_t column = std::min(next, columns - kLanes);
        const int64_t top = (plane * shape.height + 2 * row) * width + kWidth * column;
        const int64_t at = (plane * rows + row) * columns + column;
        const WindowRow<kWidth, decltype(d)> upper(d, x + top), lower(d, x + top + width);
        const auto is_lower = Beats(d, lower.best, upper.best);
        if (pooled == nullptr) {
          hn::StoreU(hn::IfThenElse(is_lower, lower.best, upper.best), d, out + at);
          continue;
        }
        // As in a sum that starts from zero, a negative zero loses its sign.
        const auto values = hn::Add(hn::LoadU(d, pooled + at), hn::Zero(d));
        upper.Spread(d, hn::IfThenZeroElse(is_lower, values), out + top);
        lower.Spread(d, hn::IfThenElseZero(is_lower, values), out + top + width);
      }
    }
  }
}

void Halve(const HalvedPlanes& shape, const float* x, const float* pooled, float* out) {
  shape.window_width == 2 ? Pool<2>(shape, x, pooled, out) : Pool<1>(shape, x, pooled, out);
}

}  // namespace
}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary {

HWY_EXPORT(Halve);

void MaxOfHalved(const HalvedPlanes& shape, const float* x, float* pooled) {
  HWY_DYNAMIC_DISPATCH(Halve)(shape, x, nullptr, pooled);
}

void SpreadToMaxima(const HalvedPlanes& shape, const float* pooled, const float* x, float* spread) {
  if (shape.height % 2 != 0 || shape.width % shape.window_width != 0)
    std::fill_n(spread, shape.planes * shape.height * shape.width, 0.0F);
  HWY_DYNAMIC_DISPATCH(Halve)(shape, x, pooled, spread);
}

}  // namespace tributary
#endif
