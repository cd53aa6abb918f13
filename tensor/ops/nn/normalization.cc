#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/ops/nn/lines.h"

namespace tributary {
namespace {

using Optional = std::optional<Tensor>;

Tensor Affine(const Tensor& x, const Optional& weight, const Optional& bias) {
  const Tensor scaled = weight ? x * *weight : x;
  return bias ? scaled + *bias : scaled;
}

Dims AxesFrom(int first, const Tensor& x) {
  Dims axes;
  for (int axis = first; axis < x.rank(); ++axis) axes.push_back(axis);
  return axes;
}

// `x`, which must end in the dimensions `shape`.
Tensor EndingIn(const Tensor& x, const Dims& shape) {
  Shape expected = ShapeOf(x);
  for (int64_t i = -std::ssize(shape); i < 0; ++i)
    expected[NormalAxis(i, x.rank())] = shape.end()[i];
  return ExpectShape(x, expected);
}

// One value for each channel of `x`, shaped to broadcast with it.
Optional PerChannel(const Optional& values, const Tensor& x) {
  if (!values) return std::nullopt;
  Shape shape(x.rank() - NormalAxis(1, x.rank()), 1);
  shape[0] = Dim(x, 1);
  return Reshape(ExpectShape(*values, {shape[0]}), shape);
}

Tensor ChannelAffine(const Tensor& x, const Optional& weight, const Optional& bias) {
  const Optional scale = PerChannel(weight, x);
  return Affine(x, scale, PerChannel(bias, x));
}

Tensor LayerNorm(const Tensor& x, const Dims& shape, const Optional& weight, const Optional& bias,
                 double eps) {
  const Tensor checked = EndingIn(x, shape);
  return Affine(Standardized(checked, AxesFrom(x.rank() - std::ssize(shape), x), eps, true), weight,
                bias);
}

Tensor RmsNorm(const Tensor& x, const Dims& shape, const Optional& weight,
               std::optional<double> eps) {
  const Tensor checked = EndingIn(x, shape);
  const double least = LimitsOf(x.dtype() == DType::kFloat64 ? x.dtype() : DType::kFloat32).epsilon;
  const Dims axes = AxesFrom(x.rank() - std::ssize(shape), x);
  return Affine(Standardized(checked, axes, eps.value_or(least), false), weight, {});
}

Tensor GroupNorm(const Tensor& x, int64_t groups, const Optional& weight, const Optional& bias,
                 double eps) {
  if (groups < 1) throw Error("call", "there must be at least one group");
  Ensure(Equal(Remainder(Dim(x, 1), groups), 0), "the groups must divide the channels");
  const Shape shape = ShapeOf(x);
  const Tensor grouped = Reshape(
      x,
      {shape[0], groups, FloorDivide(ElementCount(Shape(shape.begin() + 1, shape.end())), groups)});
  return ChannelAffine(Reshape(Standardized(grouped, {2}, eps, true), shape), weight, bias);
}

// Normalises each channel over the whole batch if `kOverBatch`, and otherwise within each example.
template <bool kOverBatch>
Tensor ChannelNorm(const Tensor& x, const Optional& mean, const Optional& variance,
                   const Optional& weight, const Optional& bias, bool measures, double momentum,
                   double eps) {
  if (measures && (mean || variance)) {
    throw Error("mutation",
                "arrays are immutable, so running statistics cannot be updated in place")
        .Help("pass None for them here, and keep running means of tb.mean and tb.var yourself");
  }
  if (momentum != 0.1) {
    throw Error("call", "momentum has no effect, since running statistics are never updated here")
        .Help("leave it out, and keep running means of tb.mean and tb.var yourself");
  }
  if (!measures && !(mean && variance))
    throw Error("call", "running_mean and running_var are needed to evaluate");
  Dims axes = AxesFrom(NormalAxis(1, x.rank()) + 1, x);
  if (kOverBatch) axes.push_back(0);
  if (measures) return ChannelAffine(Standardized(x, axes, eps, true), weight, bias);
  const Tensor centred = x - *PerChannel(mean, x);
  return ChannelAffine(centred / Sqrt(*PerChannel(variance, x) + eps), weight, bias);
}

Tensor Normalize(const Tensor& x, double p, const Dims& axes, double eps) {
  return x / Maximum(linalg::VectorNorm(x, axes, true, p), eps);
}

Tensor PairwiseDistance(const Tensor& a, const Tensor& b, double p, double eps, bool keepdims) {
  return linalg::VectorNorm(a - b + eps, Dims{-1}, keepdims, p);
}

Tensor CosineSimilarity(const Tensor& a, const Tensor& b, int64_t axis, double eps) {
  const Shape own = ShapeOf(a);
  const Shape shape = BroadcastShapes(own, ShapeOf(b));
  const Tensor unit = Normalize(BroadcastTo(a, shape), 2, {axis}, eps);
  return Sum(unit * Normalize(BroadcastTo(b, shape), 2, {axis}, eps), Dims{axis});
}

}  // namespace

void AddNormalizationOps(OpTable& table) {
  table.Define("nn.layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)",
               LayerNorm);
  table.Define("nn.rms_norm(input, normalized_shape, weight=None, eps=None)", RmsNorm);
  table.Define("nn.group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)", GroupNorm);
  table.Define(
      "nn.batch_norm(input, running_mean, running_var, weight=None, bias=None, training=False, "
      "momentum=0.1, eps=1e-05)",
      ChannelNorm<true>);
  table.Define(
      "nn.instance_norm(input, running_mean=None, running_var=None, weight=None, bias=None, "
      "use_input_stats=True, momentum=0.1, eps=1e-05)",
      ChannelNorm<false>);
  table.Define("nn.normalize(input, p=2.0, dim=1, eps=1e-12)", Normalize);
  table.Define("nn.cosine_similarity(x1, x2, dim=1, eps=1e-08)", CosineSimilarity);
  table.Define("nn.pairwise_distance(x1, x2, p=2.0, eps=1e-06, keepdim=False)", PairwiseDistance);
}

}  // namespace tributary
