#include "tensor/cpu/windows/pooling.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tensor/cpu/onednn.h"
#include "tensor/cpu/tiling.h"
#include "tensor/cpu/vector_reductions.h"
#include "tensor/cpu/windows/halving_pool.h"

namespace tributary {
namespace {

// The maximum is the first NaN, or else the first of the greatest. A branch could not be predicted.
template <typename T>
int Beats(T later, T earlier) {
  return int{!(later <= earlier)} & int{!std::isnan(earlier)};
}

// A window over every plane of a batch of images.
struct Pool {
  // Calls `visit(offset of the plane, row, column, offset in the pooled array)`.
  template <typename Visit>
  void ForEachWindow(int64_t planes, const Visit& visit) const {
    // These are local copies, so the compiler knows that no store in `visit` changes them.
    const int64_t area = image[2] * image[3];
    const int64_t rows = pooled[2];
    const int64_t columns = pooled[3];
    int64_t at = 0;
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = 0; column < columns; ++column) visit(plane * area, row, column, at++);
      }
    }
  }

  // Whether the functions of halving_pool.h take its windows.
  bool halves() const {
    return window.size[0] == 2 && window.size[1] <= 2 && window.stride == window.size &&
           window.dilation == Dims{1, 1} && window.padding == Dims{0, 0, 0, 0};
  }
  HalvedPlanes Halved(int64_t planes) const { return {planes, image[2], image[3], window.size[1]}; }

  // A kernel whose `run(pool, buffers, count)` computes that many planes.
  template <typename Run>
  Kernel ByPlanes(const OpSite& site, Run run) const {
    const int64_t planes = image[0] * image[1];
    const auto bytes = [planes](const TensorSpec& x) -> int64_t {
      return x.size() / planes * Width(x.dtype);
    };
    Dims input_bytes;
    for (const TensorSpec& operand : site.operands) input_bytes.push_back(bytes(operand));
    return InItems({.items = planes,
                    .input_bytes = input_bytes,
                    .output_bytes = bytes(site.result),
                    .run = [*this, run](const Buffers& buffers, int64_t /*first*/,
                                        int64_t count) { run(*this, buffers, count); },
                    .least = ItemsPerTile(image[2] * image[3])});
  }

  // Calls `visit(the offset of the window's maximum, offset in the pooled array)`.
  template <typename T, typename Visit>
  void ForEachMaximum(const T* x, int64_t planes, const Visit& visit) const {
    ForEachWindow(planes, [&](int64_t plane, int64_t row, int64_t column, int64_t at) {
      int64_t best = -1;
      window.ForEachTap(row, column, image[2], image[3], [&](int64_t /*tap*/, int64_t pixel) {
        if (best < 0) best = plane + pixel;
        best += (plane + pixel - best) * Beats(x[plane + pixel], x[best]);
      });
      visit(best, at);
    });
  }

  // Calls `visit(offset in the image, offset in the pooled array)` for each pixel of each window.
  template <typename Visit>
  void ForEachPixel(const Visit& visit) const {
    ForEachWindow(image[0] * image[1], [&](int64_t plane, int64_t row, int64_t column, int64_t at) {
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
void Maxima(const Pool& pool, const Buffers& buffers, int64_t planes) {
  const T* const x = buffers.in<T>(0);
  pool.ForEachMaximum(
      x, planes, [x, out = buffers.out<T>()](int64_t offset, int64_t at) { out[at] = x[offset]; });
}

template <typename T>
void AddAtMaxima(const Pool& pool, const Buffers& buffers, int64_t planes) {
  T* const out = buffers.out<T>();
  std::fill_n(out, planes * pool.image[2] * pool.image[3], T{0});
  pool.ForEachMaximum(
      buffers.in<T>(1), planes,
      [out, g = buffers.in<T>(0)](int64_t offset, int64_t at) { out[offset] += g[at]; });
}

template <typename T>
Kernel MaxPoolIndex(const Pool& pool) {
  return {[pool](const Buffers& buffers) {
    int64_t* const out = buffers.out<int64_t>();
    pool.ForEachMaximum(buffers.in<T>(0), pool.image[0] * pool.image[1],
                        [out](int64_t offset, int64_t at) { out[at] = offset; });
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
  if (site.result.dtype == DType::kFloat64) return pool.ByPlanes(site, Maxima<double>);
  if (pool.halves()) {
    return pool.ByPlanes(site, [](const Pool& own, const Buffers& buffers, int64_t planes) {
      MaxOfHalved(own.Halved(planes), buffers.in<float>(0), buffers.out<float>());
    });
  }
  Kernel fast = pool.ThroughOneDnn(dnnl::algorithm::pooling_max);
  // oneDNN loses NaN, and turns a window of -inf into the lowest finite float.
  return {[fast = std::move(fast.run), exact = pool.ByPlanes(site, Maxima<float>).run,
           size = site.operands[0].size()](const Buffers& buffers) {
            const bool is_finite =
                VectorReductions<float>::Get().all_finite(buffers.in<float>(0), size);
            (is_finite ? fast : exact)(buffers);
          },
          fast.scratch_bytes};
}

Kernel MaxPoolTransposeKernel(const Window& window, const OpSite& site) {
  const Pool pool{window, site.result.dims, site.dims(0)};
  if (site.result.dtype == DType::kFloat64) return pool.ByPlanes(site, AddAtMaxima<double>);
  if (!pool.halves()) return pool.ByPlanes(site, AddAtMaxima<float>);
  return pool.ByPlanes(site, [](const Pool& own, const Buffers& buffers, int64_t planes) {
    SpreadToMaxima(own.Halved(planes), buffers.in<float>(0), buffers.in<float>(1),
                   buffers.out<float>());
  });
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
