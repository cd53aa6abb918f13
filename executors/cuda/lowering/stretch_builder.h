#ifndef TRIBUTARY_EXECUTORS_CUDA_LOWERING_STRETCH_BUILDER_H_
#define TRIBUTARY_EXECUTORS_CUDA_LOWERING_STRETCH_BUILDER_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "executors/cuda/lowering/assignment.h"
#include "executors/cuda/lowering/stretch.h"

namespace tributary::cuda {

// What the stretches of one plan are built from.
struct PlanSources {
  const plan::Graph& graph;
  const std::vector<Assignment>& assignments;
  // Returns the slot of a node that is an input or is kept.
  std::function<int(int node)> slot_of;
  // Whether nothing needs a node's value after this phase.
  std::function<bool(int node, int phase)> ends_in;
  // Returns a number above zero, by which a failure names its op.
  std::function<uint32_t(const plan::Segment::Node&)> culprit_of;
  // Makes a constant array into a tensor of the card's.
  std::function<Tensor(const Tensor&)> adopt;
};

// Collects the launches of one phase, and then gives their values memory.
class StretchBuilder {
 public:
  // Memory that kernels read or write: a node's value, or scratch.
  using Buffer = int;

  // One launch's use of a buffer.
  struct Access {
    Buffer buffer;
    size_t word;  // Its place goes here, among the launch's words.
    // The launch reads each element only to compute the one that it writes at that position.
    bool is_in_step;
  };

  static Stretch Build(const PlanSources& sources, int phase);

  const PlanSources& sources() const { return sources_; }
  // The node that ends the kernel being written, and the one in it that is computed as a whole.
  int root() const { return root_; }
  int anchor() const { return sources_.assignments[root_].anchor; }

  Buffer BufferOf(int node);
  Buffer AddScratch(int64_t bytes);
  int ColumnOf(Stretch::Column::Kind kind, int node = -1);
  void Add(KernelLaunch launch, std::vector<Access> accesses);

 private:
  struct Life {
    int node;
    int64_t bytes;
    int first = -1, last = -1;  // Of the launches that use it.
    std::optional<Word> place;
  };

  StretchBuilder(const PlanSources& sources, int phase) : sources_(sources), phase_(phase) {}

  void AddKernel(int root);
  std::string NameOf(int node) const;
  bool IsOperand(const Life& life) const;
  bool IsInArena(const Life& life) const;
  void AddResult(const Life& life, std::span<const Access> accesses);
  void PlaceBuffers();

  const PlanSources& sources_;
  const int phase_;
  int root_ = -1;
  std::string name_;
  Stretch stretch_;
  std::vector<Life> buffers_;
  absl::flat_hash_map<int, Buffer> buffer_of_;
  absl::flat_hash_map<std::pair<Stretch::Column::Kind, int>, int> column_of_;
  std::vector<std::vector<Access>> accesses_;  // By launch.
};

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_LOWERING_STRETCH_BUILDER_H_
