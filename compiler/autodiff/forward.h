#ifndef TRIBUTARY_COMPILER_AUTODIFF_FORWARD_H_
#define TRIBUTARY_COMPILER_AUTODIFF_FORWARD_H_

#include <tuple>

#include "compiler/autodiff/activity.h"
#include "compiler/ir/builder.h"

namespace tributary::ir {

// Forward-mode differentiation by source transformation. What it emits is ordinary building
// blocks, so it can be differentiated again.
//
// Each active variable gets a tangent beside it, which branches return and loops carry. A memoised
// function gets one memoised tangent function for each set of active arguments.
class ForwardMode {
 public:
  struct Dual {
    Expr value;
    Expr tangent;
  };

  // Emits `lambda`, a local function of floating arrays, at `point`. Its free variables are
  // constants. The resulting tangent is a struct with an element for each leaf of the result that
  // `outputs` selects. Throws error[no-derivative] at an active op that has no rule.
  Dual Jvp(Builder& builder, const Expr& lambda, const Dual& point, const Mask& outputs);

 private:
  class Pass;

  // Maps the parameter and the tangents of its `inputs` to the result and the tangents of its
  // `outputs`.
  Expr TangentFunction(const Expr& function, const Mask& inputs, const Mask& outputs);

  Dependencies dependencies_;
  absl::flat_hash_map<std::tuple<Expr, Mask, Mask>, Expr> tangent_functions_;
};

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_AUTODIFF_FORWARD_H_
