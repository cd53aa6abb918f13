#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_STENCIL_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_STENCIL_H_

#include "compiler/frontend/values/value.h"

namespace tributary::frontend {

// Whether this is an array or a sequence whose value only a run knows.
bool IsTraced(const Value& leaf);

// Containers with some of their leaves cut out. Those pass through a lambda's parameter or result,
// while the others stay what they are: constants, strings, functions.
class Stencil {
 public:
  // `is_hole` may select only arrays and sequences.
  Stencil(Interpreter& in, const Value& tree, bool (*is_hole)(const Value&));

  // What was cut out, as one struct.
  const ir::Expr& holes() const { return holes_; }
  // New containers, with the leaves of `values` in the holes.
  Value Fill(const ir::Expr& values) const;

 private:
  Interpreter& in_;
  bool (*is_hole_)(const Value&);
  Value tree_;  // A copy, which nothing else can change.
  ir::Expr holes_;
};

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_STENCIL_H_
