#include "tensor/cpu/windows/convolution.h"

#include <algorithm>

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/ops/nn/images.h"

namespace tributary {
namespace {

using Side = Convolution::Side;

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
       .pullback = ConvolutionPullback<kResult>,
       .pushforward = Multilinear,
       .traits = {.rows = kResult == Side::kOutput   ? RowRule::kConvolve
                          : kResult == Side::kWeight ? RowRule::kSumsBatch
                                                     : RowRule::kMixes},
       .batching =
           [](const Batch& b) {
             return kResult == Side::kWeight ? Tensor()
                                             : BatchImages(b, kResult == Side::kOutput ? 1 : 0);
           }});
}

Dims ResolvePadding(const Padding& padding, const Tensor& weight, const Dims& stride,
                    const Dims& dilation) {
  if (const auto* sizes = std::get_if<Ints>(&padding)) return BothSides(*sizes);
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

Tensor Conv2d(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
              const Dims& stride, const Padding& padding, const Dims& dilation, int64_t groups) {
  RequireImages(weight.spec(), "the weight");
  const Dims sides = ResolvePadding(padding, weight, Pair(stride), Pair(dilation));
  const Tensor output = Batched(input, [&](const Tensor& x) {
    return Apply("ops.conv2d", {x, weight}, {Pair(stride), sides, Pair(dilation), groups});
  });
  return bias ? output + Reshape(*bias, {Dim(weight, 0), 1, 1}) : output;
}

Tensor Conv1d(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
              const Dims& stride, const Padding& padding, const Dims& dilation, int64_t groups) {
  RequireRank(weight.spec(), 3, "the weight");
  const auto* const widths = std::get_if<Ints>(&padding);
  const Tensor rows = ExpandDims(input, -2);
  return Squeeze(Conv2d(rows, ExpandDims(weight, -2), bias, ForOneRow(1, stride),
                        widths ? ForOneRow(0, *widths) : padding, ForOneRow(1, dilation), groups),
                 Dims{-2});
}

Tensor ConvTranspose2d(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
                       const Dims& stride, const Dims& padding, const Dims& output_padding,
                       int64_t groups, const Dims& dilation) {
  RequireImages(weight.spec(), "the weight");
  const Window window{{1, 1}, Pair(stride), BothSides(padding), Pair(dilation)};
  window.Check();
  const Dims extra = Pair(output_padding);
  if (extra.size() != 2 || std::ranges::min(extra) < 0 || extra[0] >= window.stride[0] ||
      extra[1] >= window.stride[1]) {
    throw Error("shape", "output_padding must be from zero to below the stride");
  }
  const Tensor channels = Dim(weight, 1) * groups;
  const Tensor output = Batched(input, [&](const Tensor& x) {
    RequireImages(x.spec(), "the input");
    Tensors operands = {weight, x, Dim(x, 0), channels};
    for (int i = 0; i < 2; ++i) {
      const Tensor span = (Dim(weight, i + 2) - 1) * window.dilation[i] + 1;
      operands.push_back((Dim(x, i + 2) - 1) * window.stride[i] + span +
                         (extra[i] - 2 * window.padding[i]));
    }
    return Apply("ops.conv2d_input", std::move(operands),
                 {window.stride, window.padding, window.dilation, groups});
  });
  return bias ? output + Reshape(*bias, {channels, 1, 1}) : output;
}

Tensor ConvTranspose1d(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
                       const Dims& stride, const Dims& padding, const Dims& output_padding,
                       int64_t groups, const Dims& dilation) {
  RequireRank(weight.spec(), 3, "the weight");
  const Tensor rows = ExpandDims(input, -2);
  return Squeeze(ConvTranspose2d(rows, ExpandDims(weight, -2), bias, ForOneRow(1, stride),
                                 ForOneRow(0, padding), ForOneRow(0, output_padding), groups,
                                 ForOneRow(1, dilation)),
                 Dims{-2});
}

}  // namespace

void AddConvolutionOps(OpTable& table) {
  AddConvolution<Side::kOutput>(table, "input, weight");
  AddConvolution<Side::kInput>(table, "weight, output, shape: Shape");
  AddConvolution<Side::kWeight>(table, "input, output, shape: Shape");
  table.Define("nn.conv2d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)",
               Conv2d);

  table.Define("nn.conv1d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)",
               Conv1d);
  table.Define(
      "nn.conv_transpose2d(input, weight, bias=None, stride=1, padding=0, output_padding=0, "
      "groups=1, dilation=1)",
      ConvTranspose2d);
  table.Define(
      "nn.conv_transpose1d(input, weight, bias=None, stride=1, padding=0, output_padding=0, "
      "groups=1, dilation=1)",
      ConvTranspose1d);
}

}  // namespace tributary
