#include "executors/plan/graph.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "tensor/diagnostics.h"
#include "tensor/ops/kernel_cache.h"

namespace tributary::plan {
namespace {

// Larger constants are computed on each run, rather than kept for each shape.
constexpr int64_t kFoldedElements = 1024;

}  // namespace

Graph::Graph(const Segment& segment, std::span<const Leaf> registers, bool checks_numerics)
    : segment_(segment), values_(segment.nodes.size()) {
  for (int i = 0; i < size(); ++i)
    Located(node(i).location, [&] { Specialise(i, registers, checks_numerics); });
  FindReaders();
}

bool Graph::IsElementwise(int index) const {
  const Value& value = values_[index];
  const auto is_string = [](const TensorSpec& spec) { return spec.dtype == DType::kString; };
  return value.has_kernel && !value.update && node(index).op->primitive->span &&
         value.spec().size() > 0 && std::ranges::none_of(value.site.operands, is_string);
}

void Graph::Specialise(int index, std::span<const Leaf> registers, bool checks_numerics) {
  const Segment::Node& node = segment_.nodes[index];
  Value& value = values_[index];
  value.root = index;
  if (node.op == nullptr) {
    const Tensor& tensor =
        node.input < 0 ? node.constant : registers[segment_.inputs[node.input].source].tensor;
    value.site.result = node.spec;
    value.site.result.dims = tensor.dims();
    if (node.input < 0) value.constant = tensor;
    // A copy, so that the input itself stays unique.
    if (std::ranges::count(segment_.sizing_inputs, node.input) > 0)
      value.constant = Tensor::Scalar(tensor.As<int64_t>());
    return;
  }
  std::vector<Operand> operands;
  Tensors constants;
  for (const int operand : node.operands) {
    const Tensor& constant = values_[operand].constant;
    operands.push_back({values_[operand].spec(), constant.defined() ? &constant : nullptr});
    if (constant.defined()) constants.push_back(constant);
  }
  value.site = Resolve(*node.op, operands, node.attributes);
  if (node.op->primitive->reads_shape_only) {
    value.constant = RunKernel(*node.op, value.site, {});
  } else if (constants.size() == operands.size() && value.spec().size() <= kFoldedElements) {
    value.constant = RunKernel(*node.op, value.site, constants);
    if (checks_numerics) NumericsCheck::Check(*node.op, constants, value.constant);
  } else if (IsView(*node.op, value.site)) {
    value.root = values_[node.operands[0]].root;
  } else {
    value.has_kernel = true;
  }
}

void Graph::FindReaders() {
  for (const int output : segment_.outputs) {
    Value& root = values_[values_[output].root];
    root.is_needed = root.is_output = true;
  }
  std::vector<int> last_reader(values_.size(), -1);
  for (int i = size(); i-- > 0;) {
    if (!values_[i].has_kernel || !(values_[i].is_needed || CanFail(i))) continue;
    values_[i].is_needed = true;
    for (const int operand : ArrayOperands(i)) {
      const int root = values_[operand].root;
      values_[root].is_needed = true;
      values_[root].readers += std::exchange(last_reader[root], i) != i;
    }
  }
}

}  // namespace tributary::plan
