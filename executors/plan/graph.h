#ifndef TRIBUTARY_EXECUTORS_PLAN_GRAPH_H_
#define TRIBUTARY_EXECUTORS_PLAN_GRAPH_H_

#include <optional>
#include <span>
#include <vector>

#include "executors/cpu/routine.h"
#include "executors/value.h"

namespace tributary::plan {

// The nodes of `base + scale * product`, or of that with a minus. `scale` is -1 if there is none.
struct ProductUpdate {
  int base;
  int product;
  int scale;
  bool subtracts;
};

// A segment's nodes for the shapes of its inputs: which are constants or views, and who reads each.
class Graph {
 public:
  struct Value {
    const TensorSpec& spec() const { return site.result; }

    OpSite site;
    Tensor constant;
    int root;  // The node whose memory this is: itself, unless it is a view.
    bool has_kernel = false;
    bool is_needed = false;
    bool is_output = false;
    int readers = 0;
    bool is_fused = false;  // Into its one reader.
    std::optional<ProductUpdate> update;
  };

  // For the inputs that `registers` holds now. Throws a located Error if their shapes do not fit.
  Graph(const Segment& segment, std::span<const Leaf> registers, bool checks_numerics);

  int size() const { return static_cast<int>(values_.size()); }
  Value& operator[](int index) { return values_[index]; }
  const Value& operator[](int index) const { return values_[index]; }
  const Segment::Node& node(int index) const { return segment_.nodes[index]; }

  std::span<const int> ArrayOperands(int index) const {
    return std::span(node(index).operands).first(values_[index].site.operands.size());
  }
  bool CanFail(int index) const { return tributary::CanFail(*node(index).op, values_[index].site); }
  bool IsElementwise(int index) const;

 private:
  void Specialise(int index, std::span<const Leaf> registers, bool checks_numerics);
  void FindReaders();

  const Segment& segment_;
  std::vector<Value> values_;
};

}  // namespace tributary::plan

#endif  // TRIBUTARY_EXECUTORS_PLAN_GRAPH_H_
