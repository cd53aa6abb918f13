#ifndef TRIBUTARY_COMPILER_PASSES_PRUNE_H_
#define TRIBUTARY_COMPILER_PASSES_PRUNE_H_

#include "compiler/ir/expr.h"

namespace tributary::ir {

// Drops the bindings, branch results and loop state that cannot affect the result of `lambda`,
// which must come straight from a Rewriter. Prints and failures stay. An op that can fail also
// stays, unless it is inside a function given to an intrinsic whose call is dropped.
Expr Prune(const Expr& lambda);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_PASSES_PRUNE_H_
