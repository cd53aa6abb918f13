#include "tensor/cpu/windows/pooling.h"

#include <limits>

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/ops/nn/images.h"
#include "tensor/ops/nn/patches.h"
#include "tensor/ops/secrecy.h"

namespace tributary {
namespace {

constexpr double kLowest = -std::numeric_limits<double>::infinity();

Window PoolWindow(const OpSite& site) { return {site.ints(0), site.ints(1), site.ints(2), {1, 1}}; }

Dims PooledDims(const OpSite& site, const Dims& image) {
  RequireImages(site.operands[0], "the input");
  RequireShape(Dims(4, kUnknown), image);
  const Window window = PoolWindow(site);
  window.Check();
  for (int i = 0; i < 4; ++i) {
    if (2 * window.padding[i] > window.size[i % 2]) {
      throw Error("shape", "a pool's padding is at most half of its kernel_size");
    }
  }
  return {image[0], image[1], window.Positions(0, image[2]), window.Positions(1, image[3])};
}

TensorSpec PoolType(const OpSite& site) {
  return site.operands[0].With(PooledDims(site, site.dims(0)));
}

template <Kernel (*kMake)(const Window&, const OpSite&)>
Kernel PoolKernel(const OpSite& site) {
  return kMake(PoolWindow(site), site);
}

// A secret position would be looked for in all the images, so secrets go by their windows' taps.
struct LargestTaps {
  explicit LargestTaps(const Primal& p)
      : patches({Setting(p, 0), Setting(p, 1), Setting(p, 2), {1, 1}}, ShapeOf(p[0]), true) {
    const Tensor taps = patches.Of(p[0]);
    mask = Equal(ArgMax(taps, 3, true), PositionsAlong(taps, 3));
  }
  static const Dims& Setting(const Primal& p, int i) { return std::get<Dims>(p.attributes[i]); }

  Patches patches;
  Tensor mask;
};

// The elements of `values` that lie where the windows of `x` have their maxima.
Tensor AtMaxima(const Tensor& values, const Tensor& x, const Attributes& attributes) {
  return Take(values, Apply("ops.max_pool2d_index", {x}, attributes), std::nullopt);
}

Tensor MaxPoolPushforward(const Op& /*op*/, const Primal& p, const Tensors& t) {
  if (!IsSecret(p[0])) return AtMaxima(t[0], p[0], p.attributes);
  const auto [patches, mask] = LargestTaps(p);
  return patches.Output(Sum(Where(mask, patches.Of(t[0]), 0), 3));
}

Tensor MaxPoolPullback(const Primal& p, int /*operand*/, const Tensor& g) {
  if (IsSecret(p[0])) {
    const auto [patches, mask] = LargestTaps(p);
    return patches.AddedUp(Where(mask, ExpandDims(Flatten(g, 2, 3), 3), 0));
  }
  return Apply("ops.max_pool2d_input", {g, p[0]}, p.attributes);
}

// It is the transpose of AtMaxima, and is flat in `x`.
void AddMaxPoolTranspose(OpTable& table) {
  table.AddPrimitive(
      "ops.max_pool2d_input(output, x, size: Ints, stride: Ints, padding: Ints)",
      {.type =
           [](const OpSite& site) {
             RequireSameDType(site);
             RequireShape(PooledDims(site, site.dims(1)), site.dims(0));
             return site.operands[1];
           },
       .kernel = PoolKernel<MaxPoolTransposeKernel>,
       .fallback =
           [](const Application& a) {
             const Shape shape = ShapeOf(a[1]);
             const Tensor zeros = Full({ElementCount(shape)}, 0, a.result);
             const Tensor positions = Apply("ops.max_pool2d_index", {a[1]}, a.attributes);
             return Reshape(Scatter(zeros, positions, a[0], 0, true), shape);
           },
       .pullback =
           [](const Primal& p, int i, const Tensor& g) {
             return i == 0 ? AtMaxima(g, p[1], p.attributes) : ZerosLike(g);
           },
       .pushforward =
           [](const Op& op, const Primal& p, const Tensors& t) {
             return t[0].defined() ? Apply(op, {t[0], p[1]}, p.attributes) : ZerosLike(p.result);
           },
       .batching = BatchAllImages});
}

Tensor AveragePoolPullback(const Primal& p, int /*operand*/, const Tensor& g) {
  Tensors operands = ShapeOf(p[0]);
  operands.insert(operands.begin(), g);
  return Apply("ops.avg_pool2d_input", std::move(operands), p.attributes);
}

Tensor Pool(std::string_view op, const Tensor& input, const Window& window) {
  return Batched(input, [&](const Tensor& x) {
    return Apply(op, {x}, {window.size, window.stride, window.padding});
  });
}

Window WindowOf(const Dims& size, const std::optional<Dims>& stride, const Dims& padding) {
  Window window{Pair(size), Pair(stride.value_or(size)), BothSides(padding), {1, 1}};
  window.Check();
  return window;
}

// With ceil_mode, a last window may hang over the padding, if it starts before the padding does.
// So the padding is written out, with `inner`, and the rest that is needed after it, with `outer`.
Tensor PoolToCeiling(std::string_view op, const Tensor& input, const Window& window, double inner,
                     double outer) {
  Tensor x = input;
  for (int i = 0; i < 2; ++i)
    x = PadAxis(x, i - 2, window.padding[i], window.padding[i], "constant", inner);
  for (int i = 0; i < 2; ++i) {
    const int64_t stride = window.stride[i];
    const int64_t padding = window.padding[i];
    const Tensor extent = Dim(input, i - 2) + padding;
    const Tensor wanted = -FloorDivide(window.size[i] - padding - extent, stride);
    const Tensor steps = Minimum(wanted, FloorDivide(extent - 1, stride));

    x = PadAxis(x, i - 2, 0, Maximum(steps * stride + (window.size[i] - padding) - extent, 0),
                "constant", outer);
  }
  return Pool(op, x, {window.size, window.stride, Dims(4, 0)});
}

Tensor MaxPool2d(const Tensor& input, const Dims& size, const std::optional<Dims>& stride,
                 const Dims& padding, bool ceil_mode) {
  const Window window = WindowOf(size, stride, padding);
  return ceil_mode ? PoolToCeiling("ops.max_pool2d", input, window, kLowest, kLowest)
                   : Pool("ops.max_pool2d", input, window);
}

Tensor AvgPool2d(const Tensor& input, const Dims& size, const std::optional<Dims>& stride,
                 const Dims& padding, bool ceil_mode, bool count_include_pad) {
  const Window window = WindowOf(size, stride, padding);
  const auto pool = [&](const Tensor& x) {
    return ceil_mode ? PoolToCeiling("ops.avg_pool2d", x, window, 0, 0)
                     : Pool("ops.avg_pool2d", x, window);
  };
  const Tensor average = pool(input);
  if (count_include_pad && !ceil_mode) return average;
  // The share of each window that does not count.
  const Tensor zeros = Full({1, Dim(input, -2), Dim(input, -1)}, 0, input.dtype());
  return average / (count_include_pad ? 1 - PoolToCeiling("ops.avg_pool2d", zeros, window, 0, 1)
                                      : pool(zeros + 1));
}

Tensor MaxPool1d(const Tensor& input, const Dims& size, const std::optional<Dims>& stride,
                 const Dims& padding, bool ceil_mode) {
  return Squeeze(MaxPool2d(ExpandDims(input, -2), ForOneRow(1, size),
                           ForOneRow(1, stride.value_or(size)), ForOneRow(0, padding), ceil_mode),
                 Dims{-2});
}

Tensor AvgPool1d(const Tensor& input, const Dims& size, const std::optional<Dims>& stride,
                 const Dims& padding, bool ceil_mode, bool count_include_pad) {
  return Squeeze(
      AvgPool2d(ExpandDims(input, -2), ForOneRow(1, size), ForOneRow(1, stride.value_or(size)),
                ForOneRow(0, padding), ceil_mode, count_include_pad),
      Dims{-2});
}

// Pools the last axis to `count` windows that cover it, and may overlap by one element.
Tensor PoolLastAxis(const Tensor& x, int64_t count, bool largest) {
  if (count < 1) throw Error("shape", "the output size must be at least one");
  if (count == 1) return largest ? Max(x, -1, true) : Mean(x, -1, true);
  const Tensor size = Dim(x, -1);
  const Tensor scaled = ExpandDims(Iota(count), 1) * size;
  const Tensor start = FloorDivide(scaled, count);
  const Tensor stop = -FloorDivide(-scaled - size, count);
  const Tensor places = start + Iota(FloorDivide(size, count) + 2);
  const Tensor windows = Take(x, Minimum(places, stop - 1), -1);
  if (largest) return Max(Where(places < stop, windows, kLowest), Dims{-1});
  const Tensor total = Sum(Where(places < stop, windows, 0), Dims{-1});
  return total / Squeeze(stop - start, Dims{1});
}

template <bool kLargest>
Tensor AdaptivePool1d(const Tensor& input, int64_t size) {
  RequireFloating(input.spec());
  return PoolLastAxis(input, size, kLargest);
}

template <bool kLargest>
Tensor AdaptivePool2d(const Tensor& input, const Dims& size) {
  const Dims pair = Pair(size);
  if (pair.size() != 2) throw Error("call", "the output size is a number or a pair");
  const Tensor columns = MatrixTranspose(AdaptivePool1d<kLargest>(input, pair[1]));
  return MatrixTranspose(PoolLastAxis(columns, pair[0], kLargest));
}

}  // namespace

void AddPoolingOps(OpTable& table) {
  table.AddPrimitive("ops.max_pool2d(x, size: Ints, stride: Ints, padding: Ints)",
                     {.type = PoolType,
                      .kernel = PoolKernel<MaxPoolKernel>,
                      .pullback = MaxPoolPullback,
                      .pushforward = MaxPoolPushforward,
                      .traits = {.rows = RowRule::kPool},
                      .batching = BatchAllImages});
  table.AddPrimitive(
      "ops.max_pool2d_index(x, size: Ints, stride: Ints, padding: Ints)",
      {.type = [](const OpSite& site) { return TensorSpec{DType::kInt64, PoolType(site).dims}; },
       .kernel = PoolKernel<MaxPoolIndexKernel>});
  AddMaxPoolTranspose(table);
  table.AddPrimitive("ops.avg_pool2d(x, size: Ints, stride: Ints, padding: Ints)",
                     {.type = PoolType,
                      .kernel = PoolKernel<AveragePoolKernel>,
                      .pullback = AveragePoolPullback,
                      .pushforward = Linear,
                      .traits = {.rows = RowRule::kPool},
                      .batching = BatchAllImages});
  table.AddPrimitive(
      "ops.avg_pool2d_input(output, shape: Shape, size: Ints, stride: Ints, padding: Ints)",
      {.type =
           [](const OpSite& site) {
             RequireShape(PooledDims(site, site.sizes), site.dims(0));
             return site.operands[0].With(site.sizes);
           },
       .kernel = PoolKernel<AveragePoolTransposeKernel>,
       .pullback = [](const Primal& p, int,
                      const Tensor& g) { return Apply("ops.avg_pool2d", {g}, p.attributes); },
       .pushforward = Linear,
       .batching = BatchAllImages});

  table.Define("nn.max_pool1d(input, kernel_size, stride=None, padding=0, *, ceil_mode=False)",
               MaxPool1d);
  table.Define("nn.max_pool2d(input, kernel_size, stride=None, padding=0, *, ceil_mode=False)",
               MaxPool2d);
  table.Define(
      "nn.avg_pool1d(input, kernel_size, stride=None, padding=0, ceil_mode=False, "
      "count_include_pad=True)",
      AvgPool1d);
  table.Define(
      "nn.avg_pool2d(input, kernel_size, stride=None, padding=0, ceil_mode=False, "
      "count_include_pad=True)",
      AvgPool2d);
  table.Define("nn.adaptive_avg_pool1d(input, output_size)", AdaptivePool1d<false>);
  table.Define("nn.adaptive_avg_pool2d(input, output_size)", AdaptivePool2d<false>);
  table.Define("nn.adaptive_max_pool1d(input, output_size)", AdaptivePool1d<true>);
  table.Define("nn.adaptive_max_pool2d(input, output_size)", AdaptivePool2d<true>);
}

}  // namespace tributary
