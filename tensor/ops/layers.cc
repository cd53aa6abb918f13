#include <numbers>

#include "base/error.h"
#include "tensor/dispatch.h"
#include "tensor/functions.h"
#include "tensor/kernels/scalar_math.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

using scalar::Number;

// `x` where `gate` is above zero or NaN, and zero elsewhere.
Tensor Gate(const Tensor& x, const Tensor& gate) { return Apply("ops.gate", {x, gate}); }

Tensor LeakyRelu(const Tensor& x, const Tensor& slope) { return Where(x > 0, x, slope * x); }

Tensor Elu(const Tensor& x, const Tensor& alpha) {
  return Where(x > 0, x, alpha * Apply("expm1", {Where(x > 0, 0, x)}));
}

Tensor Gelu(const Tensor& input, const std::string& approximate) {
  const Tensor x = AsFloating(input);
  if (approximate == "none") return 0.5 * x * (1 + Apply("erf", {x / std::numbers::sqrt2}));
  if (approximate != "tanh") throw Error("call", "approximate is \"none\" or \"tanh\"");
  constexpr double kScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return 0.5 * x * (1 + Tanh(kScale * (x + 0.044715 * (x * x * x))));
}

Tensor Silu(const Tensor& x) { return x * Sigmoid(x); }
Tensor LogSigmoid(const Tensor& x) { return -Softplus(-AsFloating(x)); }

// The shift cancels in the result, so no gradient needs to pass through it.
Tensor Shifted(const Tensor& x, int64_t axis) { return x - StopGradient(Max(x, Dims{axis}, true)); }

Tensor Softmax(const Tensor& x, int64_t axis) {
  const Tensor weights = Exp(Shifted(AsFloating(x), axis));
  return weights / Sum(weights, Dims{axis}, true);
}

Tensor Embedding(const Tensor& ids, const Tensor& weight) {
  RequireRank(weight.spec(), 2, "the weight");
  return Take(weight, CheckIndex(ids, Dim(weight, 0), false), 0);
}

Tensor OneHot(const Tensor& labels, const Tensor& classes) {
  const Tensor checked = CheckIndex(labels, AsIndex(classes), false);
  return AsType(Equal(ExpandDims(checked, -1), Iota(classes)), DType::kInt64);
}

Tensor Dropout(const Tensor& x, const Tensor& p, bool training, const Key& key) {
  if (p.is_dense() && !(p.As<double>() >= 0 && p.As<double>() <= 1)) {
    throw Error("call", "the probability of dropout must be from 0 to 1");
  }
  if (!training) return x;
  const Tensor kept = RandomUniform(key, ShapeOf(x), DType::kFloat32) >= p;
  return Where(kept, x / Where(p < 1, 1 - p, 1), 0);
}

Tensor LayerNorm(const Tensor& x, const Dims& shape, const std::optional<Tensor>& weight,
                 const std::optional<Tensor>& bias, double eps) {
  Dims axes;
  Shape expected = ShapeOf(x);
  for (int64_t i = -std::ssize(shape); i < 0; ++i) {
    axes.push_back(i);
    expected[NormalAxis(i, x.rank())] = shape.end()[i];
  }
  const Tensor centred = ExpectShape(x, expected) - Mean(x, axes, true);
  Tensor y = centred / Sqrt(Mean(centred * centred, axes, true) + eps);
  if (weight) y = y * *weight;
  return bias ? y + *bias : y;
}

}  // namespace

Tensor LogSoftmax(const Tensor& x, int64_t axis) {
  const Tensor shifted = Shifted(AsFloating(x), axis);
  return shifted - Log(Sum(Exp(shifted), Dims{axis}, true));
}

Tensor Softplus(const Tensor& x) { return Apply("nn.softplus", {x}); }

void AddLayerOps(OpTable& table) {
  Elementwise(table, "nn.relu(input)", Promotion::kArithmetic, []<Number T>(T x) {
    return x <= T{0} ? T{0} : x;
  }).WithPullback([](const Primal& p, int, const Tensor& g) { return Gate(g, p.result); });
  Elementwise(table, "ops.gate(x, gate)", Promotion::kArithmetic, []<Number T>(T x, T gate) {
    return gate <= T{0} ? T{0} : x;
  }).WithPullback([](const Primal& p, int i, const Tensor& g) {
    return i == 0 ? Gate(g, p[1]) : ZerosLike(g);
  });
  Elementwise(table, "nn.softplus(input)", Promotion::kFloating, []<scalar::Floating T>(T x) {
    return scalar::Maximum(x, T{0}) + std::log1p(std::exp(-std::abs(x)));
  }).WithPullback([](const Primal& p, int, const Tensor& g) { return g * Sigmoid(p[0]); });
  table.Define("nn.leaky_relu(input, negative_slope=0.01)", LeakyRelu);
  table.Define("nn.elu(input, alpha=1.0)", Elu);
  table.Define("nn.gelu(input, approximate='none')", Gelu);
  table.Define("nn.silu(input)", Silu);
  table.Define("nn.logsigmoid(input)", LogSigmoid);
  table.Define("nn.softmax(input, dim=-1)", Softmax);
  table.Define("nn.log_softmax(input, dim=-1)", LogSoftmax);
  table.Define("nn.embedding(input, weight)", Embedding);
  table.Define("nn.one_hot(input, num_classes)", OneHot);
  table.Define("nn.dropout(input, p=0.5, training=True, *, key=None)", Dropout);
  table.Define("nn.layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)",
               LayerNorm);
}

}  // namespace tributary
