#ifndef TRIBUTARY_COMPILER_IR_CHECKPOINT_H_
#define TRIBUTARY_COMPILER_IR_CHECKPOINT_H_

#include "compiler/ir/blocks.h"

namespace tributary::ir {

// The argument of IntrinsicId::kCheckpoint, which is a call whose intermediate values reverse mode
// computes again instead of keeping them. The call stays in the IR only while a differentiation is
// still to come, and is then replaced by the body of `function`.
struct Checkpoint {
  static Checkpoint Of(const Expr& parts) {
    const Expr flag = Select(parts, 1);
    const auto* literal = flag.As<Literal>();
    return {Select(parts, 0), literal != nullptr && literal->value.As<bool>()};
  }

  Expr ToStruct() const {
    return MakeStruct({function, MakeLiteral(Tensor::Bool(keeps_products))});
  }

  Expr function;  // It has no parameter.
  // Whether the results of convolutions and of products of two matrices are kept all the same. They
  // are most of the work, and little of the memory.
  bool keeps_products = false;
};

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_CHECKPOINT_H_
