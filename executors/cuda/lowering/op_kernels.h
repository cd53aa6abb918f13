#ifndef TRIBUTARY_EXECUTORS_CUDA_LOWERING_OP_KERNELS_H_
#define TRIBUTARY_EXECUTORS_CUDA_LOWERING_OP_KERNELS_H_

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "executors/plan/graph.h"

// The primitives that have kernels on a card, and how to write those.
namespace tributary::cuda {

class KernelText;
class StretchBuilder;

// One node of a graph whose shapes are known.
struct OpUse {
  const OpSite& site() const { return graph[node].site; }
  const TensorSpec& result() const { return graph[node].spec(); }
  // The node that holds an operand's elements.
  int operand(int i) const { return graph[graph.node(node).operands[i]].root; }

  const plan::Graph& graph;
  int node;
};

struct OpKernel {
  // How it reads its operands, which decides whether the ops behind them can run inside it.
  enum Reading : uint8_t {
    kRepeatedly,
    kOnce,    // Each element is read once, at some time.
    kInStep,  // An operand with the result's size is read at the position that is being computed.
  };

  Reading reading = kRepeatedly;
  // Most ops have this, which returns an expression for the element at a position of the result.
  std::function<std::string(KernelText&, const OpUse&, const std::string& position)> element;
  // The others add launches that compute the whole result.
  std::function<void(StretchBuilder&, const OpUse&)> whole;
  // Whether `whole` passes each element through KernelText::Finish, so that more ops can follow.
  bool can_finish = false;
  // Whether it gives the CPU's bits, and cannot fail.
  bool is_exact = false;
  // If this is set, the CPU takes the uses that it refuses.
  bool (*accepts)(const OpUse&) = nullptr;
};

class OpKernels {
 public:
  static const OpKernels& Get();

  // Returns null if the primitive has no kernel.
  const OpKernel* Find(const Op& op) const;

  void Add(std::initializer_list<std::string_view> names, const OpKernel& kernel);

 private:
  absl::flat_hash_map<const Op*, OpKernel> kernels_;
};

// Each family is in the file of its name.
void AddElementwiseKernels(OpKernels& table);
void AddMovementKernels(OpKernels& table);
void AddReductionKernels(OpKernels& table);
void AddProductKernels(OpKernels& table);
void AddWindowKernels(OpKernels& table);
void AddRecurrentKernels(OpKernels& table);

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_LOWERING_OP_KERNELS_H_
