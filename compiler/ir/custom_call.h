#ifndef TRIBUTARY_COMPILER_IR_CUSTOM_CALL_H_
#define TRIBUTARY_COMPILER_IR_CUSTOM_CALL_H_

#include <optional>

#include "compiler/ir/blocks.h"

namespace tributary::ir {

// The argument of IntrinsicId::kCustom, which is a call whose derivatives the program supplies. The
// call stays in the IR only while a differentiation is still to come, and is then replaced by
// `primal`. A is a struct of floating tensors. A derivative has the strong form of its value's
// type.
struct CustomCall {
  static CustomCall Of(const Expr& parts) {
    const auto rule = [&parts](int index) {
      const Expr part = Select(parts, index);
      return part.type().is_function() ? std::optional(part) : std::nullopt;
    };
    return {Select(parts, 0), Select(parts, 1), rule(2), rule(3), rule(4)};
  }

  Expr ToStruct() const {
    const Expr none = MakeStruct({});
    return MakeStruct(
        {argument, primal, jvp.value_or(none), forward.value_or(none), backward.value_or(none)});
  }

  Expr argument;                 // A
  Expr primal;                   // A -> R
  std::optional<Expr> jvp;       // <A,A> -> <R,R>: values, then tangents
  std::optional<Expr> forward;   // A -> <R,S>, where S is saved for `backward`
  std::optional<Expr> backward;  // <A,S,R> -> A: from R's cotangent to A's
};

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_CUSTOM_CALL_H_
