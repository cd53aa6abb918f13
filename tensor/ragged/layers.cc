#include <algorithm>
#include <limits>

#include "tensor/ops/declare.h"
#include "tensor/ragged/lowerings.h"

namespace tributary::ragged {
namespace {

// How many axes come after the last ragged one.
int InnerRank(const Tensor& x) { return x.rank() - 1 - x.spec().ragged_depth; }

Tensor Each(const Rows& rows, const Tensor& size) { return Full({rows.count()}, size); }

// Row i of `rows`, which are matrices, times `matrices[i]`.
Tensor TimesOwnMatrix(const Rows& rows, const Tensor& matrices) {
  const Tensor inner = Dim(rows.values, 1);
  const Tensor columns = Dim(matrices, 2);
  const Tensor checked = ExpectShape(matrices, {Dim(matrices, 0), inner, columns});
  const Tensor right = Flatten(BroadcastTo(checked, {rows.count(), inner, columns}));
  const Tensors sizes = {rows.lengths(), Each(rows, inner), Each(rows, columns),
                         rows.total() * columns};
  const Tensor products =
      SegmentMatmul({Flatten(rows.values)}, {right}, sizes[0], sizes[1], sizes[2], sizes[3]);
  return rows.With(Reshape(products, {rows.total(), columns}));
}

Handled Product(const BoundOp& call) {
  const Tensor& a = *call.Get<Tensor>("x1");
  const Tensor& b = *call.Get<Tensor>("x2");
  if ((IsRagged(a) && InnerRank(a) < 1) || (IsRagged(b) && InnerRank(b) < 2)) {
    throw Unsupported(
        "it would sum along the ragged axis, as tb.sum(weights * x, axis=1) and attention do");
  }
  const Rows rows = FirstRows({a, b});
  if (IsRagged(a) && b.rank() <= 2) return OnValues(call);
  if (IsRagged(a) && a.rank() == 3 && b.rank() == 3) {
    if (!IsRagged(rows.values)) return TimesOwnMatrix(rows, b);
  }
  if (IsRagged(a) && InnerRank(a) < 2) throw Unsupported("the matrices do not fit the rows");
  const int rank = (IsRagged(a) ? a : b).rank();
  const Tensor left = rows.Aligned(a, rank);
  return rows.With(Matmul(left, rows.Aligned(b, rank)));
}

// For the ops whose input is [batch, features, ...]. All the rows together are the batch.
Handled AsOneBatch(const BoundOp& call) {
  const Tensor& input = *call.Get<Tensor>("input");
  if (!IsRagged(input) || InnerRank(input) < 1)
    throw Unsupported("the input must be ragged, with its features after the ragged axis");
  return OnValues(call);
}

// Each row is one example, with statistics for each of `groups` of its channels.
Handled PerRowNorm(const BoundOp& call, const std::optional<Tensor>& groups) {
  const Tensor& input = *call.Get<Tensor>("input");
  if (input.spec().ragged_depth != 1 || InnerRank(input) < 1)
    throw Unsupported("it takes [rows, length, channels, ...]");
  const Rows rows = Rows::Of(input);
  const Shape shape = ShapeOf(rows.values);
  const Tensor count = groups.value_or(shape[1]);
  Ensure(count > 0, "there must be at least one group");
  Ensure(Equal(Remainder(shape[1], count), 0), "the groups must divide the channels");
  const Tensor each = FloorDivide(ElementCount(Shape(shape.begin() + 1, shape.end())), count);
  const Tensor grouped = Reshape(rows.values, {shape[0], count, each});
  const Tensor lengths = ExtendedTo(AsType(rows.Spread(rows.lengths()), input.dtype()), 3);
  const auto mean = [&](const Tensor& x) {
    return rows.Spread(Sum(rows.With(Mean(x, 2, true)), 1)) / lengths;
  };
  const Tensor centred = grouped - mean(grouped);
  Tensor result =
      Reshape(centred / Sqrt(mean(centred * centred) + *call.Get<double>("eps")), shape);
  const auto per_channel = [&](const Tensor& x) {
    return ExtendedTo(ExpectShape(x, {shape[1]}), InnerRank(input));
  };
  if (const Tensor* weight = call.Get<Tensor>("weight")) result = result * per_channel(*weight);
  if (const Tensor* bias = call.Get<Tensor>("bias")) result = result + per_channel(*bias);
  return rows.With(result);
}

Handled GroupNorm(const BoundOp& call) {
  return PerRowNorm(call, *call.Get<int64_t>("num_groups"));
}

Handled InstanceNorm(const BoundOp& call) {
  const bool measures = *call.Get<bool>("use_input_stats") && !call.Get<Tensor>("running_mean") &&
                        !call.Get<Tensor>("running_var");
  return measures ? PerRowNorm(call, std::nullopt) : AsOneBatch(call);
}

// The total of an empty row is zero, which must not reach the logarithm.
Handled LogSoftmax(const BoundOp& call) {
  const Tensor x = AsFloating(*call.Get<Tensor>("input"));
  const Dims axis = {NormalAxis(*call.Get<int64_t>("dim"), x.rank())};
  if (axis[0] > x.spec().ragged_depth) return std::nullopt;
  const Tensor shifted = x - StopGradient(MaxOrZero(x, axis, true));
  const Tensor total = Sum(Exp(shifted), axis, {}, true);
  return shifted - Log(Where(Equal(total, 0), 1, total));
}

Handled Loss(const BoundOp& call) {
  const Tensor& target = *call.Get<Tensor>("target");
  if (IsRagged(target)) return AsOneBatch(call);
  throw Unsupported(absl::StrCat("the target must be ragged like the input, not ", target.spec()));
}

// Row i of the query attends to row i of the key. The scores are ragged twice over, so there are as
// many as each query has keys.
Handled Attention(const BoundOp& call) {
  const Tensor& query = *call.Get<Tensor>("query");
  const Tensor& key = *call.Get<Tensor>("key");
  const Tensor& value = *call.Get<Tensor>("value");
  for (const Tensor* const x : {&query, &key, &value}) {
    if (x->rank() != 3 || x->spec().ragged_depth > 1)
      throw Unsupported("it takes [rows, length, features]; give it one head at a time");
  }
  const Tensor width = Dim(query, 2);
  const Tensor* const scale = call.Get<Tensor>("scale");
  const Rows queries = Rows::Of(query * (scale ? *scale : 1 / Sqrt(width)));
  const Rows keys = Rows::Of(key);
  const Tensor values = keys.ValuesOf(value);
  Ensure(Equal(queries.count(), keys.count()), "the query and the key must have as many rows");
  const Tensor m = queries.lengths();
  const Tensor n = keys.lengths();
  const Tensor size = Sum(m * n);
  const Tensor left = Flatten(queries.values);
  const Tensor right = Flatten(ExpectShape(keys.values, {keys.total(), width}));
  const Tensor products = SegmentMatmul({left}, {right, true}, m, Each(keys, width), n, size);

  Rows scores = Rows::OfLengths(products, queries.Spread(n));
  if (*call.Get<bool>("is_causal")) {
    const Tensor latest = scores.Spread(queries.positions());
    scores.values = Where(scores.positions() <= latest, scores.values,
                          -std::numeric_limits<double>::infinity());
  }
  const Tensor* const mask = call.Get<Tensor>("attn_mask");
  const Tensor weights = Flatten(
      AttentionWeights(queries.With(scores.Packed()), mask ? std::optional(*mask) : std::nullopt,
                       *call.Get<Tensor>("dropout_p"), *call.Get<Key>("dropout_key")));

  const Tensor columns = Dim(values, 1);
  const Tensor count = queries.total() * columns;
  const Tensor each = Each(keys, columns);
  const Tensor output = SegmentMatmul({weights}, {Flatten(values)}, m, n, each, count);
  return Reshape(output, {Dim(query, 0), Dim(query, 1), columns});
}

}  // namespace

void AddLayers(Lowerings& lowerings) {
  lowerings.insert({
      {"matmul", Product},
      {"nn.batch_norm", AsOneBatch},
      {"nn.cross_entropy", Loss},
      {"nn.group_norm", GroupNorm},
      {"nn.instance_norm", InstanceNorm},
      {"nn.linear", AsOneBatch},
      {"nn.log_softmax", LogSoftmax},
      {"nn.nll_loss", Loss},
      {"nn.prelu", OnValues},
      {"nn.scaled_dot_product_attention", Attention},
  });
}

}  // namespace tributary::ragged
