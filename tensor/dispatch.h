#ifndef TRIBUTARY_TENSOR_DISPATCH_H_
#define TRIBUTARY_TENSOR_DISPATCH_H_

#include <span>
#include <string_view>

#include "tensor/op.h"

namespace tributary {

// Sees every primitive that this thread applies while the mode exists, in place of the dense
// kernel. Modes nest, and must end in the reverse of the order in which they began.
class Mode {
 public:
  Mode();
  Mode(const Mode&) = delete;
  virtual ~Mode();

  // The mode is off during this call, so ops go to the one below it.
  virtual Tensor Handle(const Op& op, const Tensors& operands, const Attributes& attributes) = 0;

 private:
  friend Tensor Apply(const Op& op, Tensors operands, const Attributes& attributes);

  Mode* below_;
};

// These throw an Error on arguments that the op does not accept.

// Runs any op on arguments of the types that it declares.
Tensor Call(const Op& op, std::span<const Argument> arguments);
// The same for an op that may return a tuple.
Tensors CallForAll(const Op& op, std::span<const Argument> arguments);

// Promotes the operands of a primitive, and hands it to the current mode or else to its kernel.
Tensor Apply(const Op& op, Tensors operands, const Attributes& attributes = {});
// `name` must be that of a primitive.
Tensor Apply(std::string_view name, Tensors operands, const Attributes& attributes = {});

// The site of a primitive, taking the values of dense operands as known.
OpSite Resolve(const Op& op, const Tensors& operands, const Attributes& attributes);

// Runs a primitive's kernel on dense operands, whatever the mode.
Tensor RunKernel(const Op& op, const OpSite& site, const Tensors& operands);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_DISPATCH_H_
