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
    : segment_(segment), infos_(segment.nodes.size()) {
  for (int i = 0; i < size(); ++i)
    Located(node(i).location, [&] { Specialise(i, registers, checks_numerics); });
  FindReaders();
}

bool Graph::IsElementwise(int index) const {
  const NodeInfo& info = infos_[index];
  const auto is_string = [](const TensorSpec& spec) { return spec.dtype == DType::kString; };
  return info.has_kernel && !info.update && node(index).op->primitive->span &&
         info.spec().size() > 0 && std::ranges::none_of(info.site.operands, is_string);
}

void Graph::Specialise(int index, std::span<const Leaf> registers, bool checks_numerics) {
  const Segment::Node& node = segment_.nodes[index];
  NodeInfo& info = infos_[index];
  info.root = index;
  if (node.op == nullptr) {
    const Tensor& tensor =
        node.input < 0 ? node.constant : registers[segment_.inputs[node.input].source].tensor;
    info.site.result = node.spec;
    info.site.result.dims = tensor.dims();
    if (node.input < 0) info.constant = tensor;
    // The constant is a copy, so that the plan holds no second handle to the input.
    if (std::ranges::count(segment_.sizing_inputs, node.input) > 0)
      info.constant = Tensor::Scalar(tensor.As<int64_t>());
    return;
  }
  std::vector<Operand> operands;
  Tensors constants;
  for (const int operand : node.operands) {
    const Tensor& constant = infos_[operand].constant;
    operands.push_back({infos_[operand].spec(), constant.defined() ? &constant : nullptr});
    if (constant.defined()) constants.push_back(constant);
  }
  info.site = Resolve(*node.op, operands, node.attributes);
  if (node.op->primitive->reads_shape_only) {
    info.constant = RunKernel(*node.op, info.site, {});
  } else if (constants.size() == operands.size() && info.spec().size() <= kFoldedElements) {
    info.constant = RunKernel(*node.op, info.site, constants);
    if (checks_numerics) NumericsCheck::Check(*node.op, constants, info.constant);
  } else if (IsView(*node.op, info.site)) {
    info.root = infos_[node.operands[0]].root;
  } else {
    info.has_kernel = true;
  }
}

void Graph::FindReaders() {
  for (const int output : segment_.outputs) {
    NodeInfo& root = infos_[infos_[output].root];
    root.is_needed = root.is_output = true;
  }
  std::vector<int> last_reader(infos_.size(), -1);
  for (int i = size(); i-- > 0;) {
    if (!infos_[i].has_kernel || !(infos_[i].is_needed || CanFail(i))) continue;
    infos_[i].is_needed = true;
    for (const int operand : ArrayOperands(i)) {
      const int root = infos_[operand].root;
      infos_[root].is_needed = true;
      infos_[root].readers += std::exchange(last_reader[root], i) != i;
    }
  }
}

}  // namespace tributary::plan
