#ifndef TRIBUTARY_COMPILER_AUTODIFF_PRESENCE_H_
#define TRIBUTARY_COMPILER_AUTODIFF_PRESENCE_H_

#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"

// A derivative is absent on a path where nothing contributes to it, such as a branch that does not
// use a variable. It is stored as zeros, but must stay zero where a rule would multiply it by an
// infinity or a NaN. So it goes with a boolean scalar that says whether it is present. Most of
// these are known to be true, and emit nothing.
namespace tributary::ir {

// Whether `present` is known to be true when the program is compiled.
bool IsCertain(const Tensor& present);
Tensor EitherPresent(const Tensor& a, const Tensor& b);
// `derivative`, or zeros if it is not present.
Tensor IfPresent(const Tensor& present, const Tensor& derivative);

// Any value, and the presence of each derivative in it.
struct Flagged {
  Expr value;
  Tensors present;
};

// Builder::Branch and Builder::Loop, where a flag that is true on every path stays a constant. The
// loop's `body` may be called twice.
Flagged FlaggedBranch(Builder& builder, const Tensor& condition,
                      absl::FunctionRef<Flagged()> then_body,
                      absl::FunctionRef<Flagged()> else_body);
Flagged FlaggedLoop(Builder& builder, const Type& state, const Flagged& initial,
                    Builder::Body condition, absl::FunctionRef<Flagged(const Flagged&)> body);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_AUTODIFF_PRESENCE_H_
