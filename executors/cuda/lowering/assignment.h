#ifndef TRIBUTARY_EXECUTORS_CUDA_LOWERING_ASSIGNMENT_H_
#define TRIBUTARY_EXECUTORS_CUDA_LOWERING_ASSIGNMENT_H_

#include <span>
#include <vector>

#include "executors/cuda/lowering/op_kernels.h"
#include "executors/plan/graph.h"
#include "executors/plan/plan.h"

namespace tributary::cuda {

struct PlanOptions {
  plan::Instrumentation instrumentation;
  // Only the ops that give the CPU's bits may run on the card. The server's code runs so, since a
  // deployment's server has no card, and must still compute what a simulation does.
  bool is_exact = false;
};

// Where and when one node of a graph runs.
struct Assignment {
  // A plan runs in phases. In each, the host's ops go first, and then the card's.
  int phase = 0;
  // Null unless the node runs on the card.
  const OpKernel* kernel = nullptr;
  bool is_on_host = false;
  // Its value is a scalar that the host has.
  bool is_number = false;
  // It is an input that is only indexed by its first axis, whose size may differ between lanes.
  bool has_own_rows = false;
  // It runs inside the kernel of its one reader, or else it ends a kernel.
  bool is_fused = false;
  // If it ends a kernel: the node in that kernel that is computed as a whole, or -1.
  int anchor = -1;
  // Its value outlives its phase.
  bool is_kept = false;
  // It is an input or a result of an earlier phase, and this is the last phase that needs it.
  int last_phase = -1;
};

// For each input, whether the segment only picks rows of it. Clients of unequal sizes can then
// share a plan.
std::vector<bool> FindIndexedInputs(const plan::Segment& segment);

// Divides the graph's ops between the host and the card, and fuses the card's. The outcome follows
// from the program and the shapes alone, so it cannot make results depend on the lanes.
std::vector<Assignment> Assign(const plan::Graph& graph, const plan::Segment& segment,
                               std::span<const Leaf> registers, const PlanOptions& options);

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_LOWERING_ASSIGNMENT_H_
