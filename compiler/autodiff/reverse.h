#ifndef TRIBUTARY_COMPILER_AUTODIFF_REVERSE_H_
#define TRIBUTARY_COMPILER_AUTODIFF_REVERSE_H_

#include <memory>

#include "compiler/autodiff/activity.h"
#include "compiler/ir/builder.h"

namespace tributary::ir {

// Reverse-mode differentiation by source transformation. What it emits is ordinary building
// blocks, so it can be differentiated again.
//
// Straight-line code keeps its values in variables. A loop pushes its state on a Stack each time
// round, and the backward pass pops it and computes that step again, as it does a branch that was
// taken. Random draws are pure, so they repeat exactly; prints and assertions are left out.
class Vjp {
 public:
  // Emits `lambda`, a local function of floating arrays, applied to `argument`. Its free variables
  // are constants. `outputs` selects the leaves of the result that will have cotangents.
  Vjp(Builder& builder, const Expr& lambda, const Expr& argument, const Mask& outputs);
  ~Vjp();

  const Expr& result() const;
  // Emits a backward pass, as often as it is called. `cotangents` has an entry for each selected
  // leaf; an undefined one is zero. Returns the cotangent of the argument. Throws
  // error[no-derivative] at an op that has no rule.
  Expr PullBack(const Tensors& cotangents);

 private:
  class Pass;
  std::unique_ptr<Pass> pass_;
};

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_AUTODIFF_REVERSE_H_
