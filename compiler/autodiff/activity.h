#ifndef TRIBUTARY_COMPILER_AUTODIFF_ACTIVITY_H_
#define TRIBUTARY_COMPILER_AUTODIFF_ACTIVITY_H_

#include <span>
#include <vector>

#include "compiler/ir/analysis.h"

namespace tributary::ir {

// Whether a value of this leaf type can carry a derivative: a floating tensor, or a list with one.
bool IsDifferentiable(const Type& type);

// Which variables of a lambda in normal form have a derivative with respect to its parameter.
class Activity {
 public:
  explicit Activity(const Expr& lambda);

  bool IsActive(const Expr& leaf) const { return active_.contains(leaf); }
  bool AnyActive(const Expr& expr) const;

  // The active variables that `expr` takes from outside.
  std::vector<Expr> Captures(const Expr& expr) const;

 private:
  void Analyse(std::span<const Binding> bindings);
  // Marks each leaf of `pattern` whose leaf of `value` is active. Returns whether any is new.
  bool Flow(const Expr& value, const Expr& pattern);
  void MarkAll(const Expr& pattern);

  ExprSet active_;
};

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_AUTODIFF_ACTIVITY_H_
