#include "compiler/onnx/shape_arithmetic.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace tributary::models {
namespace {

constexpr int64_t kMaxFollowed = 64;

Operand FromElements(Tensors elements, const Dims& dims) {
  if (elements.empty()) return {Zeros(dims, DType::kInt64)};
  Operand operand{Reshape(Stack(elements), dims)};
  if (!operand.tensor.is_dense()) operand.elements = std::move(elements);
  return operand;
}

bool CanFollow(const Operand& operand) {
  const Tensor& x = operand.tensor;
  return !operand.elements.empty() ||
         (x.defined() && x.is_dense() && x.size() <= kMaxFollowed && x.dtype() != DType::kString);
}

Tensors ElementsOf(const Operand& operand) {
  return operand.elements.empty() ? Unstack(Reshape(operand.tensor, {-1})) : operand.elements;
}

// Appends the elements of `operand` to `pool`, and returns an array of their positions there.
Tensor Labels(const Operand& operand, Tensors& pool) {
  std::vector<int64_t> labels(operand.tensor.size());
  std::iota(labels.begin(), labels.end(), pool.size());
  for (const Tensor& element : ElementsOf(operand)) pool.push_back(element);
  return Tensor::Of(operand.tensor.dims(), labels);
}

// Follows an op that only moves elements, by running it on their positions in a pool.
std::optional<std::vector<Operand>> Move(const Node& node, const Converter& convert) {
  Node labelled = node;
  Tensors pool;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (i == 0 || node.proto.op_type() == "Concat") {
      labelled.inputs[i] = {Labels(node.inputs[i], pool)};
    } else if (!node.inputs[i].elements.empty()) {
      return std::nullopt;
    }
  }
  std::vector<Operand> results;
  for (const Tensor& moved : convert(labelled)) {
    if (!moved.is_dense()) return std::nullopt;
    Tensors elements;
    for (const int64_t label : moved.values<int64_t>()) elements.push_back(pool[label]);
    results.push_back(FromElements(std::move(elements), moved.dims()));
  }
  return results;
}

std::optional<std::vector<Operand>> MapElements(const Node& node, const Converter& convert) {
  Tensors pool;
  Tensors labels;
  for (const Operand& input : node.inputs) labels.push_back(Labels(input, pool));
  labels = BroadcastArrays(labels);
  if (labels[0].size() == 0 || labels[0].size() > kMaxFollowed) return std::nullopt;
  Tensors elements;
  for (int64_t i = 0; i < labels[0].size(); ++i) {
    Node scalar = node;
    for (size_t j = 0; j < labels.size(); ++j)
      scalar.inputs[j] = {pool[labels[j].values<int64_t>()[i]]};
    // PyTorch writes `expand` as Where(Equal(shape, -1), 1, shape), and no size is -1.
    const auto is_minus_one = [](const Tensor& x) { return x.is_dense() && x.As<double>() == -1; };
    if (node.proto.op_type() == "Equal" && scalar[0].weak() && !scalar[0].is_dense() &&
        is_minus_one(scalar[1])) {
      elements.push_back(Tensor::Scalar(false));
    } else if (node.proto.op_type() == "Where" && scalar[0].is_dense()) {
      elements.push_back(scalar[scalar[0].As<bool>() ? 1 : 2]);
    } else {
      for (Operand& input : scalar.inputs) input.tensor = Strong(input.tensor);
      elements.push_back(convert(scalar)[0]);
    }
  }
  return {{FromElements(std::move(elements), labels[0].dims())}};
}

}  // namespace

Operand Measure(const Node& node) {
  const Shape shape = ShapeOf(node[0]);
  if (node.proto.op_type() == "Size") return FromElements({ElementCount(shape)}, {});
  const int64_t rank = std::ssize(shape);
  const auto bound = [rank](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank);
  };
  const int64_t start = bound(node.Int("start", 0));
  const int64_t end = std::max(start, bound(node.Int("end", rank)));
  return FromElements({shape.begin() + start, shape.begin() + end}, {end - start});
}

std::optional<std::vector<Operand>> FollowSizes(const Node& node, const Converter& convert) {
  static const std::set<std::string> moving = {"Concat",   "Expand",    "Flatten",  "Gather",
                                               "Identity", "Reshape",   "Slice",    "Split",
                                               "Squeeze",  "Transpose", "Unsqueeze"};
  static const std::set<std::string> elementwise = {
      "Abs", "Add", "And", "Cast", "Ceil", "Div", "Equal", "Floor", "Greater", "Less",
      "Max", "Min", "Mod", "Mul",  "Neg",  "Not", "Or",    "Sub",   "Where"};
  const auto has_elements = [](const Operand& input) { return !input.elements.empty(); };
  if (std::ranges::none_of(node.inputs, has_elements) ||
      !std::ranges::all_of(node.inputs, CanFollow))
    return std::nullopt;
  if (moving.contains(node.proto.op_type())) return Move(node, convert);
  return elementwise.contains(node.proto.op_type()) ? MapElements(node, convert) : std::nullopt;
}

}  // namespace tributary::models
