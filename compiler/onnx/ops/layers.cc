#include <numeric>

#include "base/error.h"
#include "compiler/onnx/node.h"
#include "tensor/ops/nn/lines.h"
#include "tensor/ops/secrecy.h"

namespace tributary::models {
namespace {

Dims AxesFrom(int first, const Tensor& x) {
  Dims axes(std::max(x.rank() - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

// A value for each channel, to broadcast with `x`.
Tensor ByChannel(const Tensor& values, const Tensor& x) {
  return ExtendedTo(AsType(values, x.dtype()), x.rank() - 1);
}

// `a` times the node's second input, or times the transpose of that.
Tensor Times(const Node& node, Tensor a, bool transposes) {
  const Operand& operand = node.inputs.at(1);
  const bool is_stored = operand.stored.defined() && operand.stored.rank() == 2;
  // Only a layer's product is rounded. A short one gains no speed, and its factors are often
  // positions or coordinates, which need all their digits.
  constexpr int64_t kLeastTerms = 16;
  const bool is_layer = node[1].rank() == 2 && node[1].dims()[transposes ? 1 : 0] >= kLeastTerms;
  const bool narrows = node.application.precision == DType::kBFloat16 && is_layer &&
                       a.dtype() == DType::kFloat32 && !IsSecret(a) && !IsSecret(node[1]);
  if (!is_stored && !narrows) return transposes ? nn::Linear(a, node[1]) : Matmul(a, node[1]);
  Tensor b = is_stored ? operand.stored : node[1];
  if (narrows) {
    a = AsType(a, DType::kBFloat16);
    b = AsType(b, DType::kBFloat16);
  }
  const Tensor product = is_stored || transposes
                             ? WideProduct(a, b, transposes != operand.is_transposed)
                             : WideMatmul(a, b);
  return AsType(product, node[1].dtype());
}

Tensor Gemm(const Node& node) {
  const auto scaled = [&](const Tensor& x, const char* factor) {
    return node.Float(factor) == 1 ? x : AsType(x * node.Float(factor), x.dtype());
  };
  const Tensor a = node.Flag("transA") ? MatrixTranspose(node[0]) : node[0];
  const Tensor product = scaled(Times(node, a, node.Flag("transB")), "alpha");
  return node.Optional(2) && node.Float("beta") != 0 ? product + scaled(node[2], "beta") : product;
}

Tensors Dropout(const Node& node) {
  const Tensor& x = node[0];
  const auto was_on = [&node] { return node.Optional(2) && node.Constant(2).As<bool>(); };
  if (node.application.is_for_this_mode ? !was_on() : !node.is_training()) {
    if (was_on() && node.Find("seed"))
      throw Error("onnx", "the draws of its own seed cannot be repeated").Help("use model.train");
    return {x, Ones(ShapeOf(x), DType::kBool)};
  }
  const Tensor ratio = node.Optional(1) ? node[1] : Tensor(0.5);
  if (node.application.has_fixed_draws) return {x / (1 - ratio), Ones(ShapeOf(x), DType::kBool)};
  const Tensor scale = nn::Dropout(OnesLike(x), ratio, true, node.application.next_key());
  return {x * scale, scale > 0};
}

// A frozen statistic is a constant, and a layer that keeps none computes the batch's in the graph.
bool KeepsStatistics(const Node& node) {
  if (!node.is_training()) return false;
  const Weights& kept = node.application.statistics;
  if (kept.contains(node.proto.input(3)) && kept.contains(node.proto.input(4))) return true;
  const Weights& weights = node.application.weights;
  if (!weights.contains(node.proto.input(3)) && !weights.contains(node.proto.input(4)))
    return false;
  throw Error("onnx", "its running mean and variance are not two statistics of their own")
      .Help("freeze both or neither, and export the model without merging equal initialisers");
}

Tensors BatchNormalization(const Node& node) {
  const Tensor& x = node[0];
  const auto normalised = [&](const Tensor& centred, const Tensor& variance) {
    const Tensor scale =
        AsType(node[1], x.dtype()) * Rsqrt(AsType(variance, x.dtype()) + node.Float("epsilon"));
    return centred * ByChannel(scale, x) + ByChannel(node[2], x);
  };
  const bool keeps = KeepsStatistics(node);
  if (!keeps && !node.IsRead(1) && !node.IsRead(2))
    return {normalised(x - ByChannel(node[3], x), node[4])};

  Dims others = AxesFrom(2, x);
  others.insert(others.begin(), 0);
  const Tensor mean = Mean(x, others);
  const Tensor centred = x - ByChannel(mean, x);
  const Tensor variance = Mean(centred * centred, others);
  const auto running = [momentum = node.Float("momentum")](const Tensor& old, const Tensor& now) {
    return old * momentum + StopGradient(AsType(now, old.dtype())) * (1 - momentum);
  };
  if (keeps) {
    // The running variance is unbiased, as in PyTorch, which the weights come from and go back to.
    const Tensor count = FloorDivide(ElementCount(ShapeOf(x)), Maximum(Dim(x, 1), 1));
    Tensor& kept_mean = node.application.statistics[node.proto.input(3)];
    kept_mean = running(kept_mean, mean);
    Tensor& kept_variance = node.application.statistics[node.proto.input(4)];
    const Tensor updated = running(kept_variance, variance * (count / Maximum(count - 1, 1)));
    // One value says nothing about the variance.
    kept_variance = Where(count > 1, updated, kept_variance);
  }
  return {normalised(centred, variance), running(node[3], mean), running(node[4], variance)};
}

Tensors LayerNormalization(const Node& node) {
  const Tensor& x = node[0];
  const Dims axes = AxesFrom(node.Axis(), x);
  const Tensor scaled = Standardized(x, axes, node.Float("epsilon"), true) * node[1];
  const Tensor y = node.Optional(2) ? scaled + node[2] : scaled;
  if (!node.IsRead(1) && !node.IsRead(2)) return {y};
  const Tensor mean = Mean(x, axes, true);
  return {y, mean, Rsqrt(Mean(Square(x - mean), axes, true) + node.Float("epsilon"))};
}

Tensor RmsNormalization(const Node& node) {
  return Standardized(node[0], AxesFrom(node.Axis(), node[0]), node.Float("epsilon"), false) *
         node[1];
}

Tensor GroupNormalization(const Node& node) {
  const int64_t groups = node.Int("num_groups");
  // Before opset 21 there is one scale for each group.
  const auto spread = [&](const Tensor& values) {
    return node.opset < 21 ? Repeat(values, FloorDivide(Dim(node[0], 1), Dim(values, 0))) : values;
  };
  return nn::GroupNorm(node[0], groups, spread(node[1]), spread(node[2]), node.Float("epsilon"));
}

// PyTorch writes a GroupNorm as this op, with a scale of ones and a bias of zeros.
Tensor InstanceNormalization(const Node& node) {
  const auto is_all = [&](int input, double value) {
    return node[input].is_dense() && All(Equal(node[input], value)).As<bool>();
  };
  const Tensor y = Standardized(node[0], AxesFrom(2, node[0]), node.Float("epsilon"), true);
  return is_all(1, 1) && is_all(2, 0) ? y : y * ByChannel(node[1], y) + ByChannel(node[2], y);
}

Tensor LpNormalization(const Node& node) {
  const Tensor norm =
      linalg::VectorNorm(node[0], node.Axis(), true, static_cast<double>(node.Int("p")));
  return node[0] / Where(norm > 0, norm, 1);
}

Tensor LocalResponse(const Node& node) {
  const Tensor& x = node[0];
  const int64_t size = node.Int("size");
  if (size < 1) throw Error("onnx", "size must be 1 or more");
  const Tensor squares = PadAxis(x * x, 1, (size - 1) / 2, size / 2, "constant", 0);
  const Tensor nearby = Mean(Take(squares, ExpandDims(Iota(Dim(x, 1)), 1) + Iota(size), 1), 2);
  return x / Pow(nearby * node.Float("alpha") + node.Float("bias"), node.Float("beta"));
}

}  // namespace

void AddLayers(Converters& table) {
  table.Add("BatchNormalization", BatchNormalization);
  table.Add("Det", [](const Node& n) { return linalg::Det(n[0]); });
  table.Add("Dropout", Dropout);
  table.Add("Einsum", [](const Node& n) {
    return AsType(Einsum(n.String("equation"), n.All()), n[0].dtype());
  });
  table.Add("Gemm", Gemm);
  table.Add("GlobalAveragePool", [](const Node& n) { return Mean(n[0], AxesFrom(2, n[0]), true); });
  table.Add("GlobalMaxPool", [](const Node& n) { return Max(n[0], AxesFrom(2, n[0]), true); });
  table.Add("GroupNormalization", GroupNormalization);
  table.Add("InstanceNormalization", InstanceNormalization);
  table.Add("LayerNormalization", LayerNormalization);
  table.Add("LpNormalization", LpNormalization);
  table.Add("LRN", LocalResponse);
  table.Add("MatMul", [](const Node& n) { return Times(n, n[0], false); });
  table.Add("RMSNormalization", RmsNormalization);
}

}  // namespace tributary::models
