#ifndef TRIBUTARY_TENSOR_CPU_ELEMENTWISE_H_
#define TRIBUTARY_TENSOR_CPU_ELEMENTWISE_H_

#include <span>
#include <utility>
#include <vector>

#include "tensor/cpu/kernel.h"

namespace tributary {

// Builds one kernel out of element-wise ops that share a shape. It runs them tile by tile, so
// that what they pass each other stays in the first-level cache. A lone op is a loop of one op,
// which is why fusing changes no bits.
class ElementwiseLoop {
 public:
  // Refers to an input of the loop, or to the result of one of its ops.
  struct Ref {
    bool is_input;
    int index;
  };

  explicit ElementwiseLoop(Dims dims) : dims_(std::move(dims)) {}

  // Adds the kernel's next operand, which must broadcast to the loop's shape.
  Ref AddInput(const TensorSpec& spec);
  // The last op writes the output. A loop with strings has only one op.
  Ref AddOp(SpanKernel kernel, std::span<const Ref> arguments, DType result);

  // The output may be the memory of an input that has its shape and dtype.
  Kernel Finish() &&;

 private:
  struct LoopOp {
    SpanKernel kernel;
    std::vector<Ref> arguments;
    DType result;
  };

  Dims dims_;
  std::vector<TensorSpec> inputs_;
  std::vector<LoopOp> ops_;
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_ELEMENTWISE_H_
