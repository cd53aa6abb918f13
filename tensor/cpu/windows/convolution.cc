#include "tensor/cpu/windows/convolution.h"

#include <algorithm>
#include <array>

#include "tensor/cpu/linalg/matmul.h"
#include "tensor/cpu/onednn.h"
#include "tensor/cpu/tiling.h"

namespace tributary {
namespace {

using Side = Convolution::Side;

Kernel ThroughOneDnn(const Convolution& c, Side result) {
  Dims weight = c.weight;
  if (c.groups > 1) {
    weight[0] /= c.groups;
    weight.insert(weight.begin(), c.groups);
  }
  const auto describe = [&](const dnnl::engine& engine,
                            const dnnl::primitive_attr& attributes) -> dnnl::primitive_desc {
    const Window& window = c.window;
    const dnnl::memory::dims stride = {window.stride[0], window.stride[1]};
    const dnnl::memory::dims gaps = {window.dilation[0] - 1, window.dilation[1] - 1};
    const dnnl::memory::dims before = {window.padding[0], window.padding[1]};
    const dnnl::memory::dims after = {window.padding[2], window.padding[3]};
    const auto x = onednn::AnyLayout(c.input);
    const auto w = onednn::AnyLayout(weight);
    const auto y = onednn::AnyLayout(c.output);
    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    dnnl::convolution_forward::primitive_desc forward(engine, dnnl::prop_kind::forward_training,
                                                      kDirect, x, w, y, stride, gaps, before, after,
                                                      attributes);
    if (result == Side::kOutput) return forward;
    if (result == Side::kInput) {
      return dnnl::convolution_backward_data::primitive_desc(engine, kDirect, x, w, y, stride, gaps,
                                                             before, after, forward, attributes);
    }
    return dnnl::convolution_backward_weights::primitive_desc(
        engine, kDirect, x, w, y, stride, gaps, before, after, forward, attributes);
  };
  std::vector<onednn::Argument> sides = {
      {result == Side::kInput ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, onednn::Plain(c.input)},
      {result == Side::kWeight ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, onednn::Plain(weight)},
      {result == Side::kOutput ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, onednn::Plain(c.output)}};
  const onednn::Argument output = sides[result];
  sides.erase(sides.begin() + result);
  return onednn::MakeKernel(describe, sides, output);
}

// Calls `visit(input offset, weight offset, output offset)` for every term of the convolution.
template <typename Visit>
void ForEachTerm(const Convolution& c, const Visit& visit) {
  const int64_t image = c.input[2] * c.input[3];
  const int64_t filter = c.weight[2] * c.weight[3];
  const int64_t filters_in_group = c.weight[0] / c.groups;
  int64_t y = 0;
  for (int64_t n = 0; n < c.output[0]; ++n) {
    for (int64_t f = 0; f < c.output[1]; ++f) {
      const int64_t first_channel = n * c.input[1] + f / filters_in_group * c.weight[1];
      for (int64_t position = 0; position < c.output[2] * c.output[3]; ++position, ++y) {
        c.window.ForEachTap(position / c.output[3], position % c.output[3], c.input[2], c.input[3],
                            [&](int64_t tap, int64_t pixel) {
                              for (int64_t i = 0; i < c.weight[1]; ++i) {
                                visit((first_channel + i) * image + pixel,
                                      (f * c.weight[1] + i) * filter + tap, y);
                              }
                            });
      }
    }
  }
}

Kernel InFloat64(const Convolution& c, Side result, int64_t size) {
  return {[c, result, size](const Buffers& buffers) {
    const auto* const a = buffers.in<double>(0);
    const auto* const b = buffers.in<double>(1);
    auto* const out = buffers.out<double>();
    std::fill_n(out, size, 0.0);
    if (result == Side::kOutput) {
      ForEachTerm(c, [&](int64_t x, int64_t w, int64_t y) { out[y] += a[x] * b[w]; });
    } else if (result == Side::kInput) {
      ForEachTerm(c, [&](int64_t x, int64_t w, int64_t y) { out[x] += a[w] * b[y]; });
    } else {
      ForEachTerm(c, [&](int64_t x, int64_t w, int64_t y) { out[w] += a[x] * b[y]; });
    }
  }};
}

// oneDNN's memory grows with the stride, padding and dilation, however small the image.
bool DwarfsTheImage(const Convolution& c) {
  constexpr int64_t kAlwaysCheap = 64;
  const Window& window = c.window;
  return std::ranges::any_of(std::array{0, 1}, [&](int axis) {
    return std::max({window.stride[axis], window.dilation[axis], window.padding[axis],
                     window.padding[axis + 2]}) > std::max(c.input[2 + axis], kAlwaysCheap);
  });
}

// oneDNN's vectors run along the channels of a group.
bool SuitsOneDnn(const Convolution& c) {
  constexpr int64_t kLeastChannels = 16;
  return std::min(c.weight[1], c.weight[0] / c.groups) >= kLeastChannels && !DwarfsTheImage(c);
}

// The tiles are runs of the batch. Each converts the weights anew, or has a gradient of its own for
// them, so it takes enough positions to make that a small part of its work.
Kernel InBatches(const Convolution& c, Side result) {
  const int64_t positions = c.output[2] * c.output[3], weights = Product(c.weight);
  const int64_t wanted = std::max<int64_t>(512, 8 * kTileTerms / weights);
  const auto image = [](const Dims& dims) {
    return Product(dims) / dims[0] * int64_t{sizeof(float)};
  };
  const int64_t x = image(c.input), y = image(c.output);
  const ItemStrides strides[] = {{{0, y}, x}, {{x, y}, 0, weights}, {{x, 0}, y}};
  const auto make = [&](int64_t images) {
    Convolution part = c;
    part.input[0] = part.output[0] = images;
    return ThroughOneDnn(part, result);
  };
  return InTiles(Cut::Even(c.input[0], (wanted + positions - 1) / positions), make,
                 strides[result]);
}

}  // namespace

Kernel ConvolutionKernel(const Convolution& convolution, Side result, const OpSite& site) {
  if (site.operands[0].size() == 0 || site.operands[1].size() == 0) return ZeroKernel(site);
  if (site.result.dtype == DType::kFloat64)
    return InFloat64(convolution, result, site.result.size());
  if (HasFewPositions(convolution)) return ConvolutionByPatches(convolution, result);
  if (GainsByWinograd(convolution)) return ConvolutionByWinograd(convolution, result);
  if (!FillsVectors(convolution) && SuitsOneDnn(convolution)) return InBatches(convolution, result);
  return DirectConvolution(convolution, result);
}

}  // namespace tributary
