#include "tensor/kernels/convolution.h"

#include <algorithm>

#include "base/error.h"
#include "tensor/dispatch.h"
#include "tensor/functions.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

using Side = Convolution::Side;

void RequireImages(const TensorSpec& spec, std::string_view what) {
  RequireFloating(spec);
  RequireRank(spec, 4, what);
}

Dims Pair(const Dims& values) { return values.size() == 1 ? Dims{values[0], values[0]} : values; }

Dims BothSides(const Dims& padding) {
  const Dims pair = Pair(padding);
  Dims both = pair;
  both.insert(both.end(), pair.begin(), pair.end());
  return both;
}

void RequireShape(const Dims& expected, const Dims& actual) {
  const auto fits = [](int64_t a, int64_t b) { return Unify(a, b).has_value(); };
  if (!std::ranges::equal(expected, actual, fits)) {
    throw Error("shape", "expected the shape ", ToString(expected), ", not ", ToString(actual));
  }
}

// The three primitives share their attributes. Each has two sides as operands, and a cotangent
// also has its own shape.
constexpr std::array kConvolutionNames = {"ops.conv2d_input", "ops.conv2d_weight", "ops.conv2d"};

Convolution Describe(const OpSite& site, Side result) {
  RequireSameDType(site);
  for (const TensorSpec& operand : site.operands) RequireImages(operand, "an operand of conv2d");
  std::vector<Dims> sides = {site.dims(0), site.dims(1)};
  sides.insert(sides.begin() + result, result == Side::kOutput ? Dims(4, kUnknown) : site.sizes);
  RequireShape(Dims(4, kUnknown), sides[result]);
  const Dims& input = sides[Side::kInput];
  const Dims& weight = sides[Side::kWeight];
  const Window window{{weight[2], weight[3]}, site.ints(0), site.ints(1), site.ints(2)};
  window.Check();
  const int64_t groups = site.integer(3);
  const auto divides = [groups](int64_t dim) { return dim == kUnknown || dim % groups == 0; };
  if (groups < 1 || !divides(weight[0]) || !divides(input[1]) ||
      (input[1] != kUnknown && !Unify(input[1] / groups, weight[1]))) {
    throw Error("shape", "an input of ", ToString(input), " does not fit a weight of ",
                ToString(weight), groups == 1 ? "" : absl::StrCat(" in ", groups, " groups"))
        .Help(
            "the input is [batch, channels, height, width], and the weight "
            "[out channels, channels / groups, height, width]");
  }
  const Dims output = {input[0], weight[0], window.Positions(0, input[2]),
                       window.Positions(1, input[3])};
  RequireShape(output, sides[Side::kOutput]);
  return {input, weight, output, window, groups};
}

// A convolution is linear in each side, and its transpose computes that side from the others.
template <Side kResult>
Tensor ConvolutionPullback(const Primal& p, int operand, const Tensor& g) {
  Tensors sides = {p[0], p[1]};
  sides.insert(sides.begin() + kResult, g);
  const int wanted = operand + (operand >= kResult);
  const Shape shape = wanted == Side::kOutput ? Shape() : ShapeOf(sides[wanted]);
  sides.erase(sides.begin() + wanted);
  sides.insert(sides.end(), shape.begin(), shape.end());
  return Apply(kConvolutionNames[wanted], std::move(sides), p.attributes);
}

template <Side kResult>
void AddConvolution(OpTable& table, std::string_view operands) {
  table.AddPrimitive(
      absl::StrCat(kConvolutionNames[kResult], "(", operands,
                   ", stride: Ints, padding: Ints, dilation: Ints, groups: int)"),
      {.promotion = Promotion::kCommon,
       .type =
           [](const OpSite& site) {
             const Convolution c = Describe(site, kResult);
             return site.operands[0].With(kResult == Side::kOutput ? c.output : site.sizes);
           },
       .kernel =
           [](const OpSite& site) {
             return ConvolutionKernel(Describe(site, kResult), kResult, site);
           },
       .pullback = ConvolutionPullback<kResult>});
}

Dims ResolvePadding(const Padding& padding, const Tensor& weight, const Dims& stride,
                    const Dims& dilation) {
  if (const auto* sizes = std::get_if<Dims>(&padding)) return BothSides(*sizes);
  const auto& name = std::get<std::string>(padding);
  if (name == "valid") return Dims(4, 0);
  if (name != "same" || stride != Dims{1, 1} || !weight.spec().is_static()) {
    throw Error("call", "padding is a number, a pair, \"valid\", or \"same\" with a stride of 1");
  }
  Window{{1, 1}, stride, Dims(4, 0), dilation}.Check();
  const int64_t rows = (weight.dims()[2] - 1) * dilation[0];
  const int64_t columns = (weight.dims()[3] - 1) * dilation[1];
  return {rows / 2, columns / 2, rows - rows / 2, columns - columns / 2};
}

// Lets `apply` take one image without a batch dimension.
template <typename Function>
Tensor Batched(const Tensor& x, const Function& apply) {
  return x.rank() == 3 ? Take(apply(ExpandDims(x, 0)), 0, 0) : apply(x);
}

Tensor Conv2d(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
              const Dims& stride, const Padding& padding, const Dims& dilation, int64_t groups) {
  RequireImages(weight.spec(), "the weight");
  const Dims sides = ResolvePadding(padding, weight, Pair(stride), Pair(dilation));
  const Tensor output = Batched(input, [&](const Tensor& x) {
    return Apply("ops.conv2d", {x, weight}, {Pair(stride), sides, Pair(dilation), groups});
  });
  return bias ? output + Reshape(*bias, {Dim(weight, 0), 1, 1}) : output;
}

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

Tensor MaxPoolPullback(const Primal& p, int /*operand*/, const Tensor& g) {
  const Shape shape = ShapeOf(p[0]);
  const Tensor positions = Apply("ops.max_pool2d_index", {p[0]}, p.attributes);
  return Reshape(Scatter(Full({ElementCount(shape)}, 0, g.dtype()), positions, g, 0, true), shape);
}

Tensor AveragePoolPullback(const Primal& p, int /*operand*/, const Tensor& g) {
  Tensors operands = ShapeOf(p[0]);
  operands.insert(operands.begin(), g);
  return Apply("ops.avg_pool2d_input", std::move(operands), p.attributes);
}

Tensor Pool(std::string_view op, const Tensor& input, const Dims& size,
            const std::optional<Dims>& stride, const Dims& padding) {
  return Batched(input, [&](const Tensor& x) {
    return Apply(op, {x}, {Pair(size), Pair(stride.value_or(size)), BothSides(padding)});
  });
}

Tensor MaxPool2d(const Tensor& input, const Dims& size, const std::optional<Dims>& stride,
                 const Dims& padding) {
  return Pool("ops.max_pool2d", input, size, stride, padding);
}

Tensor AvgPool2d(const Tensor& input, const Dims& size, const std::optional<Dims>& stride,
                 const Dims& padding, bool count_include_pad) {
  const Tensor average = Pool("ops.avg_pool2d", input, size, stride, padding);
  if (count_include_pad) return average;
  const Tensor ones = Full({1, Dim(input, -2), Dim(input, -1)}, 1, input.dtype());
  return average / Pool("ops.avg_pool2d", ones, size, stride, padding);
}

}  // namespace

void AddConvolutionOps(OpTable& table) {
  AddConvolution<Side::kOutput>(table, "input, weight");
  AddConvolution<Side::kInput>(table, "weight, output, shape: Shape");
  AddConvolution<Side::kWeight>(table, "input, output, shape: Shape");
  table.Define("nn.conv2d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)",
               Conv2d);

  table.AddPrimitive(
      "ops.max_pool2d(x, size: Ints, stride: Ints, padding: Ints)",
      {.type = PoolType, .kernel = PoolKernel<MaxPoolKernel>, .pullback = MaxPoolPullback});
  table.AddPrimitive(
      "ops.max_pool2d_index(x, size: Ints, stride: Ints, padding: Ints)",
      {.type = [](const OpSite& site) { return TensorSpec{DType::kInt64, PoolType(site).dims}; },
       .kernel = PoolKernel<MaxPoolIndexKernel>});
  table.AddPrimitive(
      "ops.avg_pool2d(x, size: Ints, stride: Ints, padding: Ints)",
      {.type = PoolType, .kernel = PoolKernel<AveragePoolKernel>, .pullback = AveragePoolPullback});
  table.AddPrimitive(
      "ops.avg_pool2d_input(output, shape: Shape, size: Ints, stride: Ints, padding: Ints)",
      {.type =
           [](const OpSite& site) {
             RequireShape(PooledDims(site, site.sizes), site.dims(0));
             return site.operands[0].With(site.sizes);
           },
       .kernel = PoolKernel<AveragePoolTransposeKernel>,
       .pullback = [](const Primal& p, int,
                      const Tensor& g) { return Apply("ops.avg_pool2d", {g}, p.attributes); }});
  table.Define("nn.max_pool2d(input, kernel_size, stride=None, padding=0)", MaxPool2d);
  table.Define(
      "nn.avg_pool2d(input, kernel_size, stride=None, padding=0, *, count_include_pad=True)",
      AvgPool2d);
}

}  // namespace tributary
