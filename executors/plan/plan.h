#ifndef TRIBUTARY_EXECUTORS_PLAN_PLAN_H_
#define TRIBUTARY_EXECUTORS_PLAN_PLAN_H_

#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "executors/cpu/routine.h"
#include "executors/plan/schedule.h"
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
// part of its gradient's product, neighbouring kernels go through large values together, and values
// that stay inside have fixed places in an arena. Running it is a sequence of kernel calls. One
// thread at a time may run it.
class Plan {
 public:
  // Plans `segment` for the inputs now in `registers`. Throws a located Error if their shapes do
  // not fit.
  Plan(const Segment& segment, std::span<const Leaf> registers,
       Instrumentation instrumentation = {});

  const Schedule& schedule() const { return schedule_; }

  // Reads the segment's inputs from `registers`, and writes its outputs there. An output takes
  // over the memory of a dying input that nothing else holds.
  void Run(const Segment& segment, std::span<Leaf> registers, std::byte* arena,
           Profile* profile = nullptr);

 private:
  class Planner;
  class Execution;

  struct Output {
    Register target;
    int slot;
    TensorSpec spec;
  };

  Instrumentation instrumentation_;
  Schedule schedule_;
  std::vector<Output> outputs_;

  // The slot and the register of each input that is not a table, and the slots that are kTensor.
  std::vector<std::pair<int, Register>> plain_inputs_;
  std::vector<int> own_tensors_;

  // Reused by every run.
  std::optional<std::byte*> arena_;  // The one that `addresses_` point into.
  std::vector<void*> addresses_;
  std::vector<const void*> arguments_;
};

}  // namespace tributary::plan

#endif  // TRIBUTARY_EXECUTORS_PLAN_PLAN_H_
