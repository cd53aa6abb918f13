#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_TREE_TEMPLATE_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_TREE_TEMPLATE_H_

#include "compiler/frontend/values/object.h"

namespace tributary::frontend {

// Whether `leaf` is an array or a sequence whose value is known only at run time.
bool IsTraced(const Object& leaf);

// Nested containers in which some leaves are replaced by holes. The values of the holes pass
// through a lambda's parameter or result. The other leaves, such as constants, strings and
// functions, stay as they are.
class TreeTemplate {
 public:
  // `is_hole` may select only arrays and sequences.
  TreeTemplate(Interpreter& in, const Object& tree, bool (*is_hole)(const Object&));

  // The leaves that were replaced by holes, as one struct.
  const ir::Expr& holes() const { return holes_; }
  // Returns new containers, with the leaves of `values` in the holes.
  Object Fill(const ir::Expr& values) const;

 private:
  Interpreter& in_;
  bool (*is_hole_)(const Object&);
  Object tree_;  // A copy, which nothing else can change.
  ir::Expr holes_;
};

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_TREE_TEMPLATE_H_
