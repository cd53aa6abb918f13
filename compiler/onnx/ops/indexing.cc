#include <algorithm>

#include "base/error.h"
#include "compiler/onnx/node.h"
#include "tensor/subscript.h"

namespace tributary::models {
namespace {

Tensor Slice(const Node& node) {
  const Shape starts = node.Sizes(1);
  const Shape ends = node.Sizes(2);
  const Shape steps = node.Optional(4) ? node.Sizes(4) : Shape(starts.size(), 1);
  Dims axes = SortedAxes(node[0], {});
  axes.resize(std::min(axes.size(), starts.size()));
  if (node.Optional(3)) axes = node.ConstantInts(3);
  if (ends.size() != starts.size() || steps.size() != starts.size() || axes.size() != starts.size())
    throw Error("shape", "starts, ends, axes and steps must be equally long");
  // Exporters write an open end as the largest integer, on which arithmetic would overflow.
  const auto bounded = [](const Tensor& at) {
    return Maximum(Minimum(at, kMaxElements), -kMaxElements);
  };
  Tensor x = node[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    // Unlike Python, ONNX clamps a start before the first element to that element, even for a
    // negative step.
    const Tensor start = Maximum(bounded(starts[i]), -Dim(x, axes[i]));
    const bool is_forward = steps[i].is_dense() && steps[i].As<int64_t>() > 0;
    x = SliceInDim(x, is_forward ? bounded(starts[i]) : start, bounded(ends[i]), bounded(steps[i]),
                   axes[i]);
  }
  return x;
}

// `indices` along the axis, and each element's own position along the others.
std::vector<Index> Along(const Node& node) {
  const Tensor& indices = node[1];
  if (indices.rank() != node[0].rank())
    throw Error("shape", "the indices must have the data's rank");
  std::vector<Index> all;
  all.reserve(indices.rank());
  for (int i = 0; i < indices.rank(); ++i)
    all.emplace_back(i == node.Axis() ? indices : PositionsAlong(indices, i));
  return all;
}

// The last axis of `indices` holds coordinates, which follow those of the batch.
std::vector<Index> Coordinates(const Tensor& indices, int64_t batch_axes) {
  if (batch_axes < 0 || batch_axes >= indices.rank())
    throw Error("shape", "batch_dims must be from 0 to one less than the rank of the indices");
  const Tensors coordinates = Unstack(indices, -1);
  if (coordinates.empty()) throw Error("shape", "the indices have no coordinates");
  std::vector<Index> all;
  all.reserve(batch_axes + coordinates.size());
  for (int64_t i = 0; i < batch_axes; ++i) all.emplace_back(PositionsAlong(coordinates[0], i));
  all.insert(all.end(), coordinates.begin(), coordinates.end());
  return all;
}

Tensor Update(const Node& node, const std::vector<Index>& indices) {
  constexpr std::array kWays = {Combine::kSet, Combine::kAdd, Combine::kMultiply, Combine::kMax,
                                Combine::kMin};
  return UpdateAt(node[0], indices, node[2],
                  kWays[node.Choice("reduction", {"none", "add", "mul", "max", "min"})]);
}

Tensor OneHot(const Node& node) {
  const Tensor depth = Tensor(node.Constant(1).As<int64_t>());
  const Tensor indices = ExpandDims(AsType(node[0], DType::kInt64), -1);
  const Tensor hot = Equal(Where(indices < 0, indices + depth, indices), Iota(depth));
  return MoveAxis(Where(hot, node[2][1], node[2][0]), -1, node.Int("axis"));
}

Tensor Compress(const Node& node) {
  const Tensor positions = TruePositions(node[1]);
  return node.Find("axis") ? Take(node[0], positions, node.Axis()) : Take(node[0], positions);
}

Tensor Triangle(const Node& node) {
  const Tensor k = node.Optional(1) ? ElementCount(node.Sizes(1)) : Tensor(0);
  return node.Flag("upper") ? Triu(node[0], k) : Tril(node[0], k);
}

}  // namespace

void AddIndexing(Converters& table) {
  table.Add("Compress", Compress);
  table.Add("Gather", [](const Node& n) { return Take(n[0], n[1], n.Axis()); });
  table.Add("GatherElements", [](const Node& n) { return Subscript(n[0], Along(n)); });
  table.Add("GatherND",
            [](const Node& n) { return Subscript(n[0], Coordinates(n[1], n.Int("batch_dims"))); });
  table.Add("NonZero", [](const Node& n) { return MatrixTranspose(ArgWhere(n[0])); });
  table.Add("OneHot", OneHot);
  table.Add("ScatterElements", [](const Node& n) { return Update(n, Along(n)); });
  table.Add("ScatterND", [](const Node& n) { return Update(n, Coordinates(n[1], 0)); });
  table.Add("Slice", Slice);
  table.Add("Trilu", Triangle);
}

}  // namespace tributary::models
