#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_TREE_TEMPLATE_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_TREE_TEMPLATE_H_

#include "compiler/frontend/values/object.h"

namespace tributary::frontend {

// Whether this is an array or a sequence whose value only a run knows.
bool IsTraced(const Object& leaf);

// Containers with some of their leaves cut out. Those pass through a lambda's parameter or result,
// while the others stay what they are: constants, strings, functions.
class TreeTemplate {
 public:
  // `is_hole` may select only arrays and sequences.
  TreeTemplate(Interpreter& in, const Object& tree, bool (*is_hole)(const Object&));

  // What was cut out, as one struct.
  const ir::Expr& holes() const { return holes_; }
  // New containers, with the leaves of `values` in the holes.
  Object Fill(const ir::Expr& values) const;

 private:
  Interpreter& in_;
  bool (*is_hole_)(const Object&);
  Object tree_;  // A copy, which nothing else can change.
  ir::Expr holes_;
};

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_TREE_TEMPLATE_H_
