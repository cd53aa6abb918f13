#include "compiler/onnx/sequences.h"

#include <memory>
#include <utility>

#include "base/error.h"

namespace tributary::models {
namespace {

Operand Holding(Tensor length, std::function<Tensor(const Tensor&)> at) {
  return {.sequence = std::make_shared<const Sequence>(std::move(length), std::move(at))};
}

const Sequence& SequenceOf(const Node& node) {
  if (node.inputs[0].sequence == nullptr) throw Error("onnx", "input 0 must be a sequence");
  return *node.inputs[0].sequence;
}

// A part is cut out only when it is read, so the number of parts may be unknown until run time.
Operand SplitToSequence(const Node& node) {
  const Tensor& x = node[0];
  const int axis = node.Axis();
  const Tensor total = Dim(x, axis);
  if (!node.Optional(1) && !node.Flag("keepdims"))
    return Holding(total, [=](const Tensor& index) { return Take(x, index, axis); });
  const Shape sizes = node.Optional(1) ? node.Sizes(1) : Shape{1};
  if (!node.Optional(1) || node[1].rank() == 0) {
    const Tensor& size = sizes[0];
    Ensure(size > 0, "the size of a part must be positive");
    return Holding(-FloorDivide(-total, size), [=](const Tensor& index) {
      return Narrow(x, axis, index * size, Minimum(size, total - index * size));
    });
  }
  Shape starts = {0};
  for (const Tensor& size : sizes) starts.push_back(starts.back() + size);
  Ensure(Equal(starts.back(), total), "the parts of a split do not add up to its axis");
  return Holding(std::ssize(sizes), [=](const Tensor& index) {
    if (!index.is_dense())
      throw Error("onnx", "the position among parts of listed sizes must be known at compile time");
    return Narrow(x, axis, starts[index.As<int64_t>()], sizes[index.As<int64_t>()]);
  });
}

Operand SequenceAt(const Node& node) {
  const Sequence& sequence = SequenceOf(node);
  if (node[1].rank() != 0) throw Error("shape", "the position must be one integer");
  return {sequence.at(CheckIndex(node.Sizes(1)[0], sequence.length, true))};
}

Operand SequenceLength(const Node& node) { return {Strong(SequenceOf(node).length)}; }

}  // namespace

const std::map<std::string, Operand (*)(const Node&)>& SequenceOps() {
  static const std::map<std::string, Operand (*)(const Node&)> ops = {
      {"SequenceAt", SequenceAt},
      {"SequenceLength", SequenceLength},
      {"SplitToSequence", SplitToSequence}};
  return ops;
}

}  // namespace tributary::models
