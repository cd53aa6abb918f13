#ifndef TRIBUTARY_COMPILER_IR_TRACED_VALUES_H_
#define TRIBUTARY_COMPILER_IR_TRACED_VALUES_H_

#include <utility>

#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"

// These functions emit the operations on structs and lists that several passes need. They all take
// and return local values in normal form.
namespace tributary::ir {

// Returns an arbitrary value of `type`, for a slot that will not be read.
Expr PlaceholderOf(const Type& type);

// Returns the zero tangent or cotangent of `value`, in the strong form of its type. An empty list
// stands for a list of zeros, and a leaf that is not floating is left as it is.
Expr ZeroDerivative(const Expr& value);
// Applies `apply` to each leaf of `value`. Every leaf must be a tensor.
Expr MapTensors(const Expr& value, absl::FunctionRef<Tensor(const Tensor&)> apply);
Expr MapTensors(const Expr& a, const Expr& b,
                absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> apply);

// Returns `value` with each scalar made weak or strong to match `type`.
Expr MatchWeakness(const Expr& value, const Type& type);

// Fails with `message` at run time unless `condition` holds.
void Require(Builder& builder, const Tensor& condition, const std::string& message);

Tensor Length(Builder& builder, const Expr& list);
Expr Push(Builder& builder, const Expr& list, const Expr& element);
// Returns the first element and the rest of the list. An empty list gives `fallback` as its
// element.
std::pair<Expr, Expr> Pop(Builder& builder, const Expr& list, const Expr& fallback);
// Pushes each element of `from` on to `onto`, which reverses them.
Expr PushAll(Builder& builder, const Expr& from, const Expr& onto);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_TRACED_VALUES_H_
