#include "tensor/cpu/windows/pooling.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <type_traits>
#include <utility>

#include "tensor/cpu/onednn.h"
#include "tensor/cpu/tiling.h"
#include "tensor/cpu/vector_math.h"

namespace tributary {
namespace {

// The maximum is the first NaN, or else the first of the greatest. A branch could not be predicted.
template <typename T>
int Beats(T later, T earlier) {
  return int{!(later <= earlier)} & int{!std::isnan(earlier)};
}

// `is_second` is 0 or 1. The compiler would turn `?:` on floats into a branch.
template <typename T>
T Pick(int is_second, T first, T second) {
  using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  const auto a = std::bit_cast<Bits>(first), b = std::bit_cast<Bits>(second);
  return std::bit_cast<T>(a ^ ((a ^ b) & -Bits{is_second}));
}

// A window over every plane of a batch of images.
struct Pool {
  // Calls `visit(offset of the plane, row, column, offset in the pooled array)`.
  template <typename Visit>
  void ForEachWindow(int64_t begin, int64_t end, const Visit& visit) const {
    // These are local copies, so the compiler knows that no store in `visit` changes them.
    const int64_t area = image[2] * image[3];
    const int64_t rows = pooled[2];
    const int64_t columns = pooled[3];
    int64_t at = begin * rows * columns;
    for (int64_t plane = begin; plane < end; ++plane) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = 0; column < columns; ++column) visit(plane * area, row, column, at++);
      }
    }
  }

  // Whether the windows are of two rows and of `width` columns, side by side and inside the image.
  bool halves(int64_t width) const {
    return window.size == Dims{2, width} && window.stride == window.size &&
           window.dilation == Dims{1, 1} && window.padding == Dims{0, 0, 0, 0};
  }

  // Calls `visit(the window's maximum, its offset, offset in the pooled array)`.
  template <typename T, typename Visit>
  void ForEachMaximum(const T* x, const Visit& visit) const {
    InRuns(image[0] * image[1], ItemsPerTile(image[2] * image[3]), 1,
           [&](int64_t begin, int64_t end) {
             if (halves(2)) return ForEachMaximumOfTwoRows<2>(x, begin, end, visit);
             halves(1) ? ForEachMaximumOfTwoRows<1>(x, begin, end, visit)
                       : ForEachMaximumOfTaps(x, begin, end, visit);
           });
  }

  template <typename T, typename Visit>
  void ForEachMaximumOfTaps(const T* x, int64_t begin, int64_t end, const Visit& visit) const {
    ForEachWindow(begin, end, [&](int64_t plane, int64_t row, int64_t column, int64_t at) {
      int64_t best = -1;
      window.ForEachTap(row, column, image[2], image[3], [&](int64_t /*tap*/, int64_t pixel) {
        if (best < 0) best = plane + pixel;
        best += (plane + pixel - best) * Beats(x[plane + pixel], x[best]);
      });
      visit(x[best], best, at);
    });
  }

  // This loop is written so that the compiler vectorises it along a row.
  template <int kWidth, typename T, typename Visit>
  void ForEachMaximumOfTwoRows(const T* x, int64_t begin, int64_t end, Visit visit) const {
    const int64_t height = image[2], width = image[3];
    const int64_t rows = pooled[2], columns = pooled[3];
    for (int64_t line = begin * rows; line < end * rows; ++line) {
      const int64_t top = (line / rows * height + line % rows * 2) * width;
#pragma GCC ivdep
      for (int64_t column = 0; column < columns; ++column) {
        const int64_t at = top + kWidth * column;
        const T a = x[at], b = x[at + kWidth - 1], c = x[at + width],
                d = x[at + width + kWidth - 1];
        const int upper_right = Beats(b, a), lower_right = Beats(d, c);
        const T upper = Pick(upper_right, a, b), lower = Pick(lower_right, c, d);
        const int is_lower = Beats(lower, upper);
        const int right = Pick(is_lower, upper_right, lower_right);
        visit(Pick(is_lower, upper, lower), at + right + (width & -int64_t{is_lower}),
              line * columns + column);
      }
    }
  }

  // Calls `visit(offset in the image, offset in the pooled array)` for each pixel of each window.
  template <typename Visit>
  void ForEachPixel(const Visit& visit) const {
    ForEachWindow(
        0, image[0] * image[1], [&](int64_t plane, int64_t row, int64_t column, int64_t at) {
          window.ForEachTap(row, column, image[2], image[3],
                            [&](int64_t /*tap*/, int64_t pixel) { visit(plane + pixel, at); });
        });
  }

  dnnl::pooling_forward::primitive_desc Forward(dnnl::algorithm algorithm, dnnl::prop_kind kind,
                                                const dnnl::engine& engine,
                                                const dnnl::primitive_attr& attributes) const {
    return {engine,
            kind,
            algorithm,
            onednn::Plain(image),
            onednn::Plain(pooled),
            Pair(window.stride),
            Pair(window.size),
            {0, 0},
            Pair(window.padding),
            Pair(window.padding, 2),
            attributes};
  }

  Kernel ThroughOneDnn(dnnl::algorithm algorithm) const {
    return onednn::MakeKernel(
        [&](const dnnl::engine& engine, const dnnl::primitive_attr& attributes) {
          return Forward(algorithm, dnnl::prop_kind::forward_inference, engine, attributes);
        },
        {{DNNL_ARG_SRC, onednn::Plain(image)}}, {DNNL_ARG_DST, onednn::Plain(pooled)});
  }

  static dnnl::memory::dims Pair(const Dims& values, int first = 0) {
    return {values[first], values[first + 1]};
  }

  Window window;
  Dims image;
  Dims pooled;
};

constexpr auto kAverage = dnnl::algorithm::pooling_avg_include_padding;

template <typename T>
Kernel ExactMaxPool(const Pool& pool) {
  return {[pool](const Buffers& buffers) {
    T* const out = buffers.out<T>();
    pool.ForEachMaximum(buffers.in<T>(0),
                        [out](T best, int64_t /*offset*/, int64_t at) { out[at] = best; });
  }};
}

template <typename T>
Kernel MaxPoolIndex(const Pool& pool) {
  return {[pool](const Buffers& buffers) {
    int64_t* const out = buffers.out<int64_t>();
    pool.ForEachMaximum(buffers.in<T>(0),
                        [out](T /*best*/, int64_t offset, int64_t at) { out[at] = offset; });
  }};
}

Kernel AverageInFloat64(const Pool& pool, bool transpose, int64_t size) {
  return {[pool, transpose, size](const Buffers& buffers) {
    const auto area = static_cast<double>(Product(pool.window.size));
    std::fill_n(buffers.out<double>(), size, 0.0);
    pool.ForEachPixel([&](int64_t pixel, int64_t at) {
      buffers.out<double>()[transpose ? pixel : at] +=
          buffers.in<double>(0)[transpose ? at : pixel] / area;
    });
  }};
}

}  // namespace

Kernel MaxPoolKernel(const Window& window, const OpSite& site) {
  const Pool pool{window, site.dims(0), site.result.dims};
  if (site.result.dtype == DType::kFloat64) return ExactMaxPool<double>(pool);
  if (pool.halves(2) || pool.halves(1)) return ExactMaxPool<float>(pool);
  Kernel fast = pool.ThroughOneDnn(dnnl::algorithm::pooling_max);
  // oneDNN loses NaN, and turns a window of -inf into the lowest finite float.
  return {[fast = std::move(fast.run), exact = ExactMaxPool<float>(pool).run,
           size = site.operands[0].size()](const Buffers& buffers) {
            (AllFinite(buffers.in<float>(0), size) ? fast : exact)(buffers);
          },
          fast.scratch_bytes};
}

Kernel MaxPoolIndexKernel(const Window& window, const OpSite& site) {
  const Pool pool{window, site.dims(0), site.result.dims};
  return site.operands[0].dtype == DType::kFloat32 ? MaxPoolIndex<float>(pool)
                                                   : MaxPoolIndex<double>(pool);
}

Kernel AveragePoolKernel(const Window& window, const OpSite& site) {
  const Pool pool{window, site.dims(0), site.result.dims};
  return site.result.dtype == DType::kFloat32 ? pool.ThroughOneDnn(kAverage)
                                              : AverageInFloat64(pool, false, site.result.size());
}

Kernel AveragePoolTransposeKernel(const Window& window, const OpSite& site) {
  const Pool pool{window, site.result.dims, site.dims(0)};
  if (site.result.dtype == DType::kFloat64) return AverageInFloat64(pool, true, site.result.size());
  const dnnl::memory::desc image = onednn::Plain(pool.image);
  const dnnl::memory::desc pooled = onednn::Plain(pool.pooled);
  return onednn::MakeKernel(
      [&](const dnnl::engine& engine, const dnnl::primitive_attr& attributes) {
        return dnnl::pooling_backward::primitive_desc(
            engine, kAverage, image, pooled, Pool::Pair(window.stride), Pool::Pair(window.size),
            {0, 0}, Pool::Pair(window.padding), Pool::Pair(window.padding, 2),
            pool.Forward(kAverage, dnnl::prop_kind::forward_training, engine, attributes),
            attributes);
      },
      {{DNNL_ARG_DIFF_DST, pooled}}, {DNNL_ARG_DIFF_SRC, image});
}

}  // namespace tributary
