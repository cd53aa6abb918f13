#ifndef TRIBUTARY_COMPILER_MERGEABLE_FORM_H_
#define TRIBUTARY_COMPILER_MERGEABLE_FORM_H_

#include <optional>

#include "compiler/ir/builder.h"

namespace tributary::ir {

// A computation in three parts that can be run on slices of a cohort:
//
//   up_to_merge: A -> U@SERVER          on each slice
//   merge:       <U,U> -> R             folds the partials, in order
//   after_merge: <A,R@SERVER> -> B      once, and aggregates nothing
//
// If up_to_merge has no parameter, after_merge takes only R@SERVER.
class MergeableForm {
 public:
  // Takes three lambdas. If their types do not fit, throws an Error located at the faulty one.
  MergeableForm(Expr up_to_merge, Expr merge, Expr after_merge);

  // Emits the form as an ordinary call, which the splitter turns back into a stage.
  Expr Emit(Builder& builder, const std::optional<Expr>& argument) const;

  // Returns the whole form as one lambda from A to B.
  Expr ToComputation() const;

 private:
  Expr up_to_merge_;
  Expr merge_;
  Expr after_merge_;
};

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_MERGEABLE_FORM_H_
