#ifndef TRIBUTARY_TENSOR_CPU_ELEMENTWISE_H_
#define TRIBUTARY_TENSOR_CPU_ELEMENTWISE_H_

#include <span>
#include <utility>
#include <vector>

#include "tensor/cpu/kernel.h"

namespace tributary {

// Builds one kernel out of element-wise steps that share a shape. It runs them tile by tile, so
// that what they pass each other stays in the first-level cache. A lone op is a loop of one step,
// which is why fusing changes no bits.
class ElementwiseLoop {
 public:
  struct Value {
    bool is_input;
    int index;
  };

  explicit ElementwiseLoop(Dims dims) : dims_(std::move(dims)) {}

  // The kernel's next operand, which must broadcast to the loop's shape.
  Value AddInput(const TensorSpec& spec);
  // The last step writes the output. A loop with strings has only that one.
  Value AddStep(SpanKernel kernel, std::span<const Value> arguments, DType result);

  // The output may be the memory of an input that has its shape and dtype.
  Kernel Finish() &&;

 private:
  struct Step {
    SpanKernel kernel;
    std::vector<Value> arguments;
    DType result;
  };

  Dims dims_;
  std::vector<TensorSpec> inputs_;
  std::vector<Step> steps_;
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_ELEMENTWISE_H_
