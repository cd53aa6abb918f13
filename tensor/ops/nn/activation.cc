#include "tensor/core_functions.h"
#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/vector_math.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/ops/nn/gelu.h"
#include "tensor/ops/nn/lines.h"

namespace tributary {
namespace {

using scalar::Number;

Tensor Softplus(const Tensor& x) { return Apply("ops.softplus", {x}); }

// `x` where `gate` is above zero or NaN, and zero elsewhere.
Tensor Gate(const Tensor& x, const Tensor& gate) { return Apply("ops.gate", {x, gate}); }

Tensor LeakyRelu(const Tensor& x, const Tensor& slope) { return Where(x > 0, x, slope * x); }

// One slope, or one for each channel.
Tensor Prelu(const Tensor& x, const Tensor& weight) {
  Shape shape(std::max(x.rank() - 1, 0), 1);
  if (!shape.empty()) shape[0] = -1;
  return LeakyRelu(x, Reshape(weight, shape));
}

Tensor Elu(const Tensor& x, const Tensor& alpha) {
  return Where(x > 0, x, alpha * Expm1(Where(x > 0, 0, x)));
}
Tensor Celu(const Tensor& x, const Tensor& alpha) {
  return Where(x > 0, x, alpha * Expm1(Where(x > 0, 0, x) / alpha));
}
// The constants of Klambauer and others, "Self-normalizing neural networks" (2017).
Tensor Selu(const Tensor& x) { return 1.0507009873554805 * Elu(x, 1.6732632423543772); }

Tensor Relu6(const Tensor& x) { return Where(x >= 6, 6, nn::Relu(x)); }
Tensor HardSigmoid(const Tensor& x) { return Relu6(x + 3) / 6; }
Tensor HardSwish(const Tensor& x) { return x * HardSigmoid(x); }
Tensor Silu(const Tensor& x) { return x * nn::Sigmoid(x); }
Tensor Mish(const Tensor& x) { return x * Tanh(Softplus(x)); }
Tensor LogSigmoid(const Tensor& x) { return -Softplus(-AsFloating(x)); }
Tensor Softsign(const Tensor& x) { return x / (1 + Abs(x)); }
Tensor TanhShrink(const Tensor& x) { return x - Tanh(x); }
Tensor SoftShrink(const Tensor& x, const Tensor& bound) {
  return Where(Abs(x) <= bound, 0, x - Clip(x, -bound, bound));
}
Tensor HardShrink(const Tensor& x, const Tensor& bound) { return Where(Abs(x) <= bound, 0, x); }
Tensor Threshold(const Tensor& x, const Tensor& threshold, const Tensor& value) {
  return Where(x <= threshold, value, x);
}

// Exact at any size, so it has no need of PyTorch's threshold.
Tensor ScaledSoftplus(const Tensor& x, double beta) {
  return beta == 1 ? Softplus(x) : Softplus(x * beta) / beta;
}

Tensor Glu(const Tensor& x, int64_t axis) {
  const int normal = NormalAxis(axis, x.rank());
  Ensure(Equal(Remainder(Dim(x, axis), 2), 0), "glu halves an axis, whose size must be even");
  const Tensor half = FloorDivide(Dim(x, axis), 2);
  const Tensor gate = nn::Sigmoid(Narrow(x, normal, half, half));
  return Narrow(x, normal, 0, half) * gate;
}

Tensor Softmax(const Tensor& x, int64_t axis) { return SoftmaxAlong(AsFloating(x), axis); }
Tensor Softmin(const Tensor& x, int64_t axis) { return nn::Softmax(-AsFloating(x), axis); }
Tensor LogSoftmax(const Tensor& x, int64_t axis) { return LogSoftmaxAlong(AsFloating(x), axis); }

}  // namespace

void AddActivationOps(OpTable& table) {
  Elementwise(table, "nn.relu(input)", Promotion::kArithmetic,
              []<Number T>(T x) { return x <= T{0} ? T{0} : x; })
      .Vectorized(VectorOp::kRelu)
      .WithPullback([](const Primal& p, int, const Tensor& g) { return Gate(g, p.result); });
  Elementwise(table, "ops.gate(x, gate)", Promotion::kArithmetic,
              []<Number T>(T x, T gate) { return gate <= T{0} ? T{0} : x; })
      .Vectorized(VectorOp::kGate)
      .WithTraits({.linearity = Linearity::kLinearInFirst})
      .WithPullback([](const Primal& p, int i, const Tensor& g) {
        return i == 0 ? Gate(g, p[1]) : ZerosLike(g);
      });
  AddFunction(
      table, "ops.softplus(x)",
      []<scalar::Floating T>(T x) {
        return scalar::Maximum(x, T{0}) + std::log1p(std::exp(-std::abs(x)));
      },
      [](const Primal& p, int, const Tensor& g) { return g * nn::Sigmoid(p[0]); });
  table.Define("nn.softplus(input, beta=1.0)", ScaledSoftplus);
  table.Define("nn.leaky_relu(input, negative_slope=0.01)", LeakyRelu);
  table.Define("nn.prelu(input, weight)", Prelu);
  table.Define("nn.relu6(input)", Relu6);
  table.Define("nn.elu(input, alpha=1.0)", Elu);
  table.Define("nn.celu(input, alpha=1.0)", Celu);
  table.Define("nn.selu(input)", Selu);
  AddGeluOps(table);
  table.Define("nn.glu(input, dim=-1)", Glu);
  table.Define("nn.silu(input)", Silu);
  table.Define("nn.mish(input)", Mish);
  table.Define("nn.hardsigmoid(input)", HardSigmoid);
  table.Define("nn.hardswish(input)", HardSwish);
  table.Define("nn.logsigmoid(input)", LogSigmoid);
  table.Define("nn.softsign(input)", Softsign);
  table.Define("nn.tanhshrink(input)", TanhShrink);
  table.Define("nn.softshrink(input, lambd=0.5)", SoftShrink);
  table.Define("nn.hardshrink(input, lambd=0.5)", HardShrink);
  table.Define("nn.threshold(input, threshold, value)", Threshold);
  AddLineOps(table);
  table.Define("nn.softmax(input, dim=-1)", Softmax);
  table.Define("nn.softmin(input, dim=-1)", Softmin);
  table.Define("nn.log_softmax(input, dim=-1)", LogSoftmax);
  table.AddSpelling("nn.swish", "nn.silu");
  table.AddSpelling("nn.log_sigmoid", "nn.logsigmoid");
  table.AddSpelling("softmax", "nn.softmax");
  table.AddSpelling("relu", "nn.relu");
}

}  // namespace tributary
