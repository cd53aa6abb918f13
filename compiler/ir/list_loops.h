#ifndef TRIBUTARY_COMPILER_IR_LIST_LOOPS_H_
#define TRIBUTARY_COMPILER_IR_LIST_LOOPS_H_

#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"

// These functions emit loops over lists whose length is known only at run time. A list that was
// made by pushing has its newest element first, and its arrays come out with that element last.
namespace tributary::ir {

// Returns a list of `type` that has `apply` of each element, in the same order.
Expr MapList(Builder& builder, const Expr& list, const Type& type,
             absl::FunctionRef<Expr(const Expr&)> apply);

// Returns `list` for use as one of `type`, to which it must be assignable.
Expr WidenList(Builder& builder, const Expr& list, const Type& type);

// Stacks each leaf of the elements along a new first axis. `count` must be the list's length. A run
// fails if the elements differ in shape.
Expr StackList(Builder& builder, const Expr& list, const Tensor& count);

// Joins each leaf of the elements along `axis`, which is counted from the front.
Expr ConcatList(Builder& builder, const Expr& list, int axis);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_LIST_LOOPS_H_
