#include "executors/plan/fusion.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "tensor/cpu/linalg/matmul.h"
#include "tensor/cpu/row_update.h"
#include "tensor/diagnostics.h"

namespace tributary::plan {
namespace {

// The tiles of this many ops fit in the first-level cache.
constexpr int kMaxFusedOps = 8;

class Fusion {
 public:
  Fusion(Graph& graph, bool keeps_lines)
      : graph_(graph), keeps_lines_(keeps_lines), loop_lengths_(graph.size(), 1) {}

  void Run() {
    for (int i = 0; i < graph_.size(); ++i) {
      if (!graph_[i].is_needed || !graph_.IsElementwise(i)) continue;
      if (Is(i, Algebra::kSubtract)) FuseProduct(i, 1);
      if (Is(i, Algebra::kAdd) && !FuseProduct(i, 1)) FuseProduct(i, 0);
    }
    for (int i = 0; i < graph_.size(); ++i) {
      if (graph_[i].is_needed && !graph_[i].is_fused && graph_.IsElementwise(i)) FuseChains(i);
    }
  }

 private:
  bool Is(int index, Algebra algebra) const {
    return graph_[index].has_kernel && graph_.node(index).op->primitive->traits.algebra == algebra;
  }

  bool HaveOneShape(int first, int second) const {
    return graph_[first].spec().dims == graph_[second].spec().dims;
  }

  bool MayJoin(int source, int reader) const {
    const Graph::NodeInfo& value = graph_[source];
    return !value.is_fused && value.readers == 1 && !value.is_output &&
           (!keeps_lines_ || Profile::LineOf(graph_.node(source).location) ==
                                 Profile::LineOf(graph_.node(reader).location));
  }

  // Returns the node behind operand `side` of the binary op `reader`, if nothing else uses that
  // node and it is not broadcast. Otherwise returns -1.
  int OwnOperand(int reader, int side) const {
    const std::span<const int> operands = graph_.ArrayOperands(reader);
    const int root = graph_[operands[side]].root;
    return HaveOneShape(operands[side], reader) && root != graph_[operands[1 - side]].root &&
                   MayJoin(root, reader)
               ? root
               : -1;
  }

  // If the node adds rows onto zeros, as an embedding's gradient does, returns the node of those
  // zeros. Otherwise returns -1.
  int ZerosUnder(int index) const {
    const auto has = [this](int node, RowRule rule) {
      return graph_[node].has_kernel && graph_.node(node).op->primitive->traits.rows == rule;
    };
    if (!has(index, RowRule::kScatter) || !CanUpdateRows(graph_[index].site)) return -1;
    const std::span<const int> operands = graph_.ArrayOperands(index);
    const int zeros = graph_[operands[0]].root;
    if (!has(zeros, RowRule::kBroadcast) || graph_[operands[2]].root == zeros) return -1;
    const Tensor& value = graph_[graph_.ArrayOperands(zeros)[0]].constant;
    const bool is_zero = value.defined() && value.rank() == 0 && value.As<double>() == 0;
    return is_zero && !std::signbit(value.As<double>()) ? zeros : -1;
  }

  bool FuseProduct(int sum, int side) {
    const int term = OwnOperand(sum, side);
    ProductUpdate update{graph_.ArrayOperands(sum)[1 - side], term, -1,
                         Is(sum, Algebra::kSubtract)};
    if (term < 0 || !HaveOneShape(update.base, sum)) return false;
    if (Is(term, Algebra::kMultiply)) {
      const std::span<const int> factors = graph_.ArrayOperands(term);
      const int of_scale = graph_[factors[0]].spec().size() == 1 ? 0 : 1;
      update.scale = factors[of_scale];
      update.product = OwnOperand(term, 1 - of_scale);
      if (update.product < 0 || graph_[update.scale].spec().size() != 1) return false;
    }
    if (const int zeros = ZerosUnder(update.product); zeros >= 0) {
      graph_[zeros].is_needed = --graph_[zeros].readers > 0 || graph_[zeros].is_output;
    } else if (!Is(update.product, Algebra::kMatmul) ||
               !CanUpdateWithProduct(graph_[update.product].site)) {
      return false;
    }
    graph_[term].is_fused = graph_[update.product].is_fused = true;
    graph_[sum].update = update;
    return true;
  }

  void FuseChains(int reader) {
    for (const int operand : graph_.ArrayOperands(reader)) {
      const int root = graph_[operand].root;
      const auto reads_it_whole = [&](int other) {
        return graph_[other].root != root || HaveOneShape(other, reader);
      };
      if (!MayJoin(root, reader) || !graph_.IsElementwise(root) || graph_.CanFail(root) ||
          !HaveOneShape(root, reader) ||
          !std::ranges::all_of(graph_.ArrayOperands(reader), reads_it_whole) ||
          loop_lengths_[root] + loop_lengths_[reader] > kMaxFusedOps) {
        continue;
      }
      graph_[root].is_fused = true;
      loop_lengths_[reader] += loop_lengths_[root];
    }
  }

  Graph& graph_;
  const bool keeps_lines_;
  std::vector<int> loop_lengths_;  // For each node, the number of ops in the loop that ends in it.
};

}  // namespace

void Fuse(Graph& graph, bool keeps_lines) { Fusion(graph, keeps_lines).Run(); }

}  // namespace tributary::plan
