#ifndef TRIBUTARY_EXECUTORS_PLAN_PLAN_H_
#define TRIBUTARY_EXECUTORS_PLAN_PLAN_H_

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "executors/cpu/routine.h"
#include "executors/value.h"
#include "tensor/diagnostics.h"

namespace tributary::plan {

// What a plan measures or checks as it runs. Neither changes its results.
struct Instrumentation {
  // Only the ops of one line fuse, so that each kernel has a line.
  bool profile = false;
  // No ops fuse and none writes over its operands, so that each can be checked.
  bool numerics = false;
};

// A segment made ready for the shapes of its inputs. Values that the shapes alone decide are
// computed once, views cost nothing, chains of element-wise ops are one loop, a weight's update is
// part of its gradient's product, and values that stay inside have fixed places in an arena, which
// those with disjoint lifetimes share. Running it is a sequence of kernel calls. One thread at a
// time may run it.
class Plan {
 public:
  // Plans `segment` for the inputs now in `registers`. Throws a located Error if their shapes do
  // not fit.
  Plan(const Segment& segment, std::span<const Leaf> registers,
       Instrumentation instrumentation = {});

  size_t arena_bytes() const { return arena_bytes_; }
  size_t kernel_count() const { return calls_.size(); }

  // Reads the segment's inputs from `registers`, and writes its outputs there. An output takes
  // over the memory of a dying input that nothing else holds.
  void Run(const Segment& segment, std::span<Leaf> registers, std::byte* arena,
           Profile* profile = nullptr);

 private:
  class Planner;

  // Where the elements of one value are.
  struct Slot {
    enum class Kind { kInput, kConstant, kArena, kTensor };

    Kind kind;
    // The register of a kInput. For a kTensor, a register whose memory it may take over.
    Register input = -1;
    size_t offset = 0;
    TensorSpec spec;
    Tensor tensor;  // A kTensor holds its tensor only during a run.
  };

  struct KernelCall {
    Kernel kernel;
    std::vector<int> inputs;
    int output;
    Location location;
    const Op* op;      // The last op, if several are fused.
    std::string name;  // The names of all the fused ops, for the profile.
  };

  struct Output {
    Register target;
    int slot;
    TensorSpec spec;
  };

  void RunInstrumented(const KernelCall& call, const Buffers& buffers, Profile* profile) const;
  int64_t ExpectedText(const KernelCall& call) const;

  Instrumentation instrumentation_;
  std::vector<Slot> slots_;
  std::vector<KernelCall> calls_;
  std::vector<Output> outputs_;
  size_t scratch_offset_ = 0;
  size_t arena_bytes_ = 0;

  // Reused by every run.
  std::vector<void*> addresses_;
  std::vector<const void*> arguments_;
};

}  // namespace tributary::plan

#endif  // TRIBUTARY_EXECUTORS_PLAN_PLAN_H_
