#include "executors/cuda/lowering/assignment.h"

#include <algorithm>
#include <utility>

#include "tensor/diagnostics.h"

namespace tributary::cuda {
namespace {

// Kernels count positions in 32 bits.
constexpr int64_t kLargestArray = 1 << 30;
// A kernel's arguments have room for 510 words, of which its anchor needs some.
constexpr int kMostFusedWords = 400;
constexpr int kMostFusedOps = 48;

class Assigner {
 public:
  Assigner(const plan::Graph& graph, const PlanOptions& options)
      : graph_(graph), options_(options), all_(graph.size()) {}

  std::vector<Assignment> Run(const plan::Segment& segment, std::span<const Leaf> registers) {
    const std::vector<bool> is_indexed = FindIndexedInputs(segment);
    for (int i = 0; i < graph_.size(); ++i) {
      const int input = graph_.node(i).input;
      if (graph_[i].constant.defined()) {
        all_[i].is_number = graph_[i].spec().is_scalar();
      } else if (input >= 0) {
        all_[i].is_number = graph_[i].spec().is_scalar() &&
                            registers[segment.inputs[input].source].tensor.is_dense();
        all_[i].has_own_rows = is_indexed[input];
      } else if (graph_[i].has_kernel && graph_[i].is_needed) {
        Place(i);
      }
    }
    for (int i = graph_.size(); i-- > 0;) {
      if (all_[i].kernel == nullptr || all_[i].is_fused) continue;
      Group group{.root = i};
      if (all_[i].kernel->whole) all_[i].anchor = i;
      Absorb(i, true, group);
    }
    return std::move(all_);
  }

 private:
  struct Group {
    int root;
    int ops = 0, words = 0;
  };

  Assignment& Behind(int operand) { return all_[graph_[operand].root]; }

  const OpKernel* KernelOf(int node) {
    const OpKernel* const kernel = OpKernels::Get().Find(*graph_.node(node).op);
    if (kernel == nullptr || (options_.is_exact && !kernel->is_exact)) return nullptr;
    // Some processors flush the smallest numbers to zero when they round to 16 bits.
    if (options_.is_exact && Has16Bits(graph_[node].spec().dtype)) return nullptr;
    const auto fits = [this](int value) {
      const TensorSpec& spec = graph_[value].spec();
      return spec.dtype != DType::kString &&
             (Behind(value).has_own_rows || (spec.size() > 0 && spec.size() <= kLargestArray));
    };
    const bool suits = fits(node) && std::ranges::all_of(graph_.ArrayOperands(node), fits) &&
                       (kernel->accepts == nullptr || kernel->accepts({graph_, node}));
    return suits ? kernel : nullptr;
  }

  void Place(int node) {
    Assignment& own = all_[node];
    const std::span<const int> operands = graph_.ArrayOperands(node);
    const bool is_scalar = graph_[node].spec().is_scalar();
    if (!is_scalar || !std::ranges::all_of(operands, [&](int x) { return Behind(x).is_number; }))
      own.kernel = KernelOf(node);
    own.is_on_host = own.kernel == nullptr;
    own.is_number = own.is_on_host && is_scalar;
    own.is_kept = own.is_on_host || graph_[node].is_output;
    for (const int operand : operands) {
      const Assignment& source = Behind(operand);
      own.phase = std::max(own.phase, source.phase + (own.is_on_host && source.kernel != nullptr));
    }
    // Each op is checked before the next one runs.
    if (options_.instrumentation.numerics) {
      own.phase = checked_ops_++;
      own.is_kept = true;
    }
    for (const int operand : operands) {
      Assignment& source = Behind(operand);
      source.is_kept |= source.phase != own.phase;
      source.last_phase = std::max(source.last_phase, own.phase);
    }
  }

  // Each operand takes two words, and three for each axis unless it is read in order.
  int CountWords(int node) const {
    int words = 0;
    for (const int operand :
         graph_.ArrayOperands(node).first(std::min<size_t>(graph_.ArrayOperands(node).size(), 3))) {
      const bool is_plain = graph_[operand].spec().size() == 1 ||
                            graph_[operand].spec().size() == graph_[node].spec().size();
      words += 2 + (is_plain ? 0 : 3 * graph_[node].spec().rank());
    }
    return words + (all_[node].kernel->reading == OpKernel::kInStep ? 4 : 4 * kMaxRank);
  }

  // `is_in_step` says whether `reader` is computed at the position that the kernel writes.
  void Absorb(int reader, bool is_in_step, Group& group) {
    const OpKernel& kernel = *all_[reader].kernel;
    group.words += CountWords(reader);
    ++group.ops;
    if (kernel.reading == OpKernel::kRepeatedly) return;
    is_in_step &= kernel.reading == OpKernel::kInStep;
    for (const int operand : graph_.ArrayOperands(reader)) {
      const int node = graph_[operand].root;
      Assignment& source = all_[node];
      if (source.kernel == nullptr || source.is_fused || source.is_kept ||
          graph_[node].readers != 1 || group.ops == kMostFusedOps ||
          group.words + CountWords(node) > kMostFusedWords || !MayShareRow(node, reader) ||
          (kernel.reading == OpKernel::kInStep &&
           graph_[node].spec().size() != graph_[reader].spec().size())) {
        continue;
      }
      if (source.kernel->whole) {
        if (!is_in_step || !source.kernel->can_finish || all_[group.root].anchor >= 0) continue;
        all_[group.root].anchor = node;
      }
      source.is_fused = true;
      Absorb(node, is_in_step, group);
    }
  }

  // In a profile, each kernel has one line of source.
  bool MayShareRow(int first, int second) const {
    return !options_.instrumentation.profile || Profile::LineOf(graph_.node(first).location) ==
                                                    Profile::LineOf(graph_.node(second).location);
  }

  const plan::Graph& graph_;
  const PlanOptions& options_;
  std::vector<Assignment> all_;
  int checked_ops_ = 0;
};

bool PicksRows(const plan::Segment::Node& node) {
  return node.op->primitive->indices_read != nullptr && std::get<int64_t>(node.attributes[0]) == 0;
}

}  // namespace

std::vector<bool> FindIndexedInputs(const plan::Segment& segment) {
  std::vector<bool> is_indexed(segment.inputs.size());
  for (const int input : segment.open_inputs) is_indexed[input] = true;
  for (const plan::Segment::Node& node : segment.nodes) {
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const int input = segment.nodes[node.operands[i]].input;
      if (input >= 0 && (i > 0 || !PicksRows(node))) is_indexed[input] = false;
    }
  }
  return is_indexed;
}

std::vector<Assignment> Assign(const plan::Graph& graph, const plan::Segment& segment,
                               std::span<const Leaf> registers, const PlanOptions& options) {
  return Assigner(graph, options).Run(segment, registers);
}

}  // namespace tributary::cuda
