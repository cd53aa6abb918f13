#ifndef TRIBUTARY_COMPILER_AUTODIFF_ACTIVITY_H_
#define TRIBUTARY_COMPILER_AUTODIFF_ACTIVITY_H_

#include <vector>

#include "compiler/ir/analysis.h"
#include "compiler/ir/custom_call.h"

namespace tributary::ir {

// Whether a value of this leaf type can carry a derivative: a floating tensor, or a list with one.
bool IsDifferentiable(const Type& type);

// One flag for each leaf of a value.
using Mask = std::vector<bool>;

// The leaves of `expr` that `mask` selects, as one struct.
Expr Selected(const Expr& expr, const Mask& mask);

// For each memoised function, and each leaf of its parameter, the leaves of its result that vary
// with it.
using Dependencies = ExprMap<std::vector<Mask>>;

// Which variables of a lambda in normal form are active: they vary with one of the `inputs` of its
// parameter, and one of the `outputs` of its result varies with them. Only active variables get
// derivatives.
class Activity {
 public:
  // Adds the dependencies of each memoised function that it meets to `known`.
  Activity(const Expr& lambda, const Mask& inputs, const Mask& outputs, Dependencies& known);

  bool IsActive(const Expr& leaf) const { return active_.contains(leaf); }
  bool AnyActive(const Expr& expr) const;
  Mask ActiveLeaves(const Expr& expr) const;
  // The active variables that `expr` takes from outside.
  std::vector<Expr> Captures(const Expr& expr) const;
  // Throws error[no-derivative] if the call has an active input that its rules know nothing of.
  void CheckCovered(const CustomCall& call) const;

 private:
  ExprSet active_;
};

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_AUTODIFF_ACTIVITY_H_
