#ifndef TRIBUTARY_EXECUTORS_CUDA_PLAN_H_
#define TRIBUTARY_EXECUTORS_CUDA_PLAN_H_

#include <optional>
#include <span>
#include <vector>

#include "executors/cuda/lowering/assignment.h"
#include "executors/cuda/queue.h"
#include "executors/value.h"

namespace tributary::cuda {

// A segment made ready for a card, and for the shapes of its inputs. Scalars that the host has stay
// there, and so does any op that the card lacks. Everything else becomes a few stretches of
// kernels, usually one. It never changes, so all lanes run it at once.
class Plan {
 public:
  // Throws a located Error if the shapes of the inputs in `registers` do not fit.
  Plan(const plan::Segment& segment, std::span<const Leaf> registers, const PlanOptions& options,
       Queue& queue);

  // Reads the segment's inputs from `registers`, and writes its outputs there.
  void Run(std::span<Leaf> registers, Queue& queue, Profile* profile) const;

 private:
  class Planner;

  // Where a node's value is: in a slot, or else in the plan.
  struct Source {
    const Tensor& In(std::span<const Tensor> slots) const {
      return slot < 0 ? constant : slots[slot];
    }
    Tensor View(std::span<const Tensor> slots) const;

    int slot = -1;
    Tensor constant;
    // It is not set for an array whose rows differ between lanes.
    std::optional<TensorSpec> spec;
  };

  struct HostOp {
    const plan::Segment::Node* node;
    std::vector<Source> operands;
    size_t arrays;  // The operands after these give sizes.
    Source result;
    // Set for an element-wise op on scalars that the host has.
    SpanKernel on_numbers = nullptr;
  };

  struct Phase {
    std::vector<HostOp> on_host;
    Stretch on_card;
    std::optional<HostOp> checked;  // For NaN.
    std::vector<int> released;
  };

  struct Input {
    plan::Use use;
    int slot;  // It is -1 if only the input's shape counts.
    bool goes_to_card;
  };

  static Tensors FetchOperands(const HostOp& op, std::span<const Tensor> slots, Queue& queue);
  static void RunOnHost(const HostOp& op, std::span<Tensor> slots, Queue& queue, Profile* profile);

  std::vector<Input> inputs_;
  std::vector<Phase> phases_;
  std::vector<std::pair<plan::Register, Source>> outputs_;
  int slots_ = 0;
};

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_PLAN_H_
