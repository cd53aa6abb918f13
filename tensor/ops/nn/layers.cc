#include <limits>

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

using Optional = std::optional<Tensor>;

constexpr double kNever = -std::numeric_limits<double>::infinity();

// The row at `padding_idx` gets no gradient.
Tensor Embedding(const Tensor& ids, const Tensor& weight, const Optional& padding_idx) {
  RequireRank(weight.spec(), 2, "the weight");
  const Tensor rows = Take(weight, CheckIndex(ids, Dim(weight, 0), false), 0);
  if (!padding_idx) return rows;
  const Tensor is_padding = Equal(ids, CheckIndex(*padding_idx, Dim(weight, 0), true));
  return Where(ExpandDims(is_padding, -1), StopGradient(rows), rows);
}

Tensor OneHot(const Tensor& labels, const Tensor& classes) {
  const Tensor checked = CheckIndex(labels, AsIndex(classes), false);
  return AsType(Equal(ExpandDims(checked, -1), Iota(classes)), DType::kInt64);
}

// What lies along the last `kShared` axes is dropped together.
template <int kShared>
Tensor Dropout(const Tensor& x, const Tensor& p, bool training, const Key& key) {
  if (p.is_dense() && !(p.As<double>() >= 0 && p.As<double>() <= 1)) {
    throw Error("call", "the probability of dropout must be from 0 to 1");
  }
  if (!training) return x;
  Ensure((p >= 0) & (p <= 1), "the probability of dropout must be from 0 to 1");
  Shape shape = ShapeOf(x);
  for (int i = 1; i <= kShared; ++i) shape[NormalAxis(-i, x.rank())] = 1;
  const Tensor kept = RandomUniform(key, shape, DType::kFloat32) >= p;
  return Where(kept, x / Where(p < 1, 1 - p, 1), 0);
}

Tensor Bilinear(const Tensor& a, const Tensor& b, const Tensor& weight, const Optional& bias) {
  RequireRank(weight.spec(), 3, "the weight");
  const Tensor left = Matmul(ExpandDims(ExpandDims(a, -2), -2), weight);
  const Tensor y = Squeeze(Matmul(Squeeze(left, Dims{-2}), ExpandDims(b, -1)), Dims{-1});
  return bias ? y + *bias : y;
}

Tensor Attention(const Tensor& query, const Tensor& key, const Tensor& value, const Optional& mask,
                 const Tensor& dropout, bool is_causal, const Optional& scale,
                 const Key& dropout_key) {
  const Tensor scaled = query * (scale ? *scale : 1 / Sqrt(Dim(query, -1)));
  Tensor scores = Matmul(scaled, MatrixTranspose(key));
  if (is_causal)
    scores =
        Where(Tril(Full({Dim(scores, -2), Dim(scores, -1)}, 1, DType::kBool), 0), scores, kNever);
  return Matmul(AttentionWeights(scores, mask, dropout, dropout_key), value);
}

// Resizes each axis after the first two, in turn.
Tensor Interpolate(const Tensor& x, const std::optional<Shape>& size, const Optional& factor,
                   const std::string& mode, std::optional<bool> align_corners) {
  const bool nearest = mode == "nearest";
  if (!nearest && mode != "linear" && mode != "bilinear" && mode != "trilinear") {
    throw Error("call", "mode is \"nearest\", \"linear\", \"bilinear\" or \"trilinear\"");
  }
  if (nearest && align_corners.value_or(false))
    throw Error("call", "align_corners has no effect in the mode \"nearest\"");
  if (size.has_value() == factor.has_value() ||
      (size && size->size() != 1 && std::ssize(*size) != x.rank() - 2)) {
    throw Error("call", "give a size, or a scale_factor, for the axes after the first two");
  }
  Tensor y = x;
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Tensor from = Dim(x, axis);
    const Tensor own = factor ? Cast(factor->rank() > 0 ? Take(*factor, axis - 2, 0) : *factor,
                                     DType::kFloat64, true)
                              : Tensor();
    const Tensor to =
        size ? (*size)[size->size() == 1 ? 0 : axis - 2] : Cast(from * own, DType::kInt64, true);
    const auto at = [&](const Tensor& place) {
      return Take(y, Minimum(AsType(place, DType::kInt64), from - 1), axis);
    };
    const Tensor index = Iota(to);
    const auto scaled = [&](const Tensor& place) {
      return factor ? place / own : place * from / to;
    };
    if (nearest) {
      y = at(scaled(index));
      continue;
    }
    const Tensor place = align_corners.value_or(false) ? index * (from - 1) / Maximum(to - 1, 1)
                                                       : Maximum(scaled(index + 0.5) - 0.5, 0);
    const Tensor low = at(place);
    const Tensor fraction =
        Reshape(AsType(Remainder(place, 1), x.dtype()), ShapeOf(PositionsAlong(low, axis)));
    y = low + fraction * (at(place + 1) - low);
  }
  return y;
}

}  // namespace

// A query that may attend to nothing gives zeros, as in PyTorch.
Tensor AttentionWeights(const Tensor& scores, const Optional& mask, const Tensor& dropout,
                        const Key& key) {
  Tensor weights;
  if (mask) {
    const Tensor masked =
        mask->dtype() == DType::kBool ? Where(*mask, scores, kNever) : scores + *mask;
    const Tensor is_blind = All(Equal(masked, kNever), -1, true);
    weights = Where(is_blind, 0, nn::Softmax(Where(is_blind, 0, masked)));
  } else {
    weights = nn::Softmax(scores);
  }
  return nn::Dropout(weights, dropout, !dropout.is_dense() || dropout.As<double>() != 0, key);
}

void AddLayerOps(OpTable& table) {
  table.Define("nn.embedding(input, weight, padding_idx=None)", Embedding);
  table.Define("nn.one_hot(input, num_classes)", OneHot);
  table.Define("nn.bilinear(input1, input2, weight, bias=None)", Bilinear);
  table.Define("nn.dropout(input, p=0.5, training=True, *, key=None)", Dropout<0>);
  table.Define("nn.dropout1d(input, p=0.5, training=True, *, key=None)", Dropout<1>);
  table.Define("nn.dropout2d(input, p=0.5, training=True, *, key=None)", Dropout<2>);
  table.Define(
      "nn.scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, "
      "is_causal=False, scale=None, *, dropout_key=None)",
      Attention);
  table.Define(
      "nn.interpolate(input, size=None, scale_factor=None, mode='nearest', align_corners=None)",
      Interpolate);
}

}  // namespace tributary
