#ifndef TRIBUTARY_EXECUTORS_PLAN_GRAPH_H_
#define TRIBUTARY_EXECUTORS_PLAN_GRAPH_H_

#include <optional>
#include <span>
#include <vector>

#include "executors/cpu/routine.h"
#include "executors/value.h"

namespace tributary::plan {

// The nodes of `base + scale * product`, or of that with a minus. `scale` is -1 if there is none.
// The product is one of matrices, or a scatter of rows onto zeros.
struct ProductUpdate {
  int base;
  int product;
  int scale;
  bool subtracts;
};

// A segment's nodes for the shapes of its inputs: which are constants or views, and who reads each.
class Graph {
 public:
  // What planning has found out about one node.
  struct NodeInfo {
    const TensorSpec& spec() const { return site.result; }

    OpSite site;
    Tensor constant;
    int root;  // The node whose memory this is: itself, unless it is a view.
    bool has_kernel = false;
    bool is_needed = false;
    bool is_output = false;
    int readers = 0;
    bool is_fused = false;  // It runs inside the kernel of its one reader.
    std::optional<ProductUpdate> update;
  };

  // Specialises `segment` for the inputs now in `registers`. Throws a located Error if their shapes
  // do not fit.
  Graph(const Segment& segment, std::span<const Leaf> registers, bool checks_numerics);

  int size() const { return static_cast<int>(infos_.size()); }
  NodeInfo& operator[](int index) { return infos_[index]; }
  const NodeInfo& operator[](int index) const { return infos_[index]; }
  const Segment::Node& node(int index) const { return segment_.nodes[index]; }

  std::span<const int> ArrayOperands(int index) const {
    return std::span(node(index).operands).first(infos_[index].site.operands.size());
  }
  bool CanFail(int index) const { return tributary::CanFail(*node(index).op, infos_[index].site); }
  bool IsElementwise(int index) const;

 private:
  void Specialise(int index, std::span<const Leaf> registers, bool checks_numerics);
  void FindReaders();

  const Segment& segment_;
  std::vector<NodeInfo> infos_;
};

}  // namespace tributary::plan

#endif  // TRIBUTARY_EXECUTORS_PLAN_GRAPH_H_
