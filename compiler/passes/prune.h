#ifndef TRIBUTARY_COMPILER_PASSES_PRUNE_H_
#define TRIBUTARY_COMPILER_PASSES_PRUNE_H_

#include "compiler/ir/expr.h"

namespace tributary::ir {

// Drops the bindings, branch results and loop state that cannot affect the result of `lambda`,
// which must come straight from a Rewriter. Prints and failures stay, and so does an op that can
// fail, unless it is in a function whose intrinsic goes.
Expr Prune(const Expr& lambda);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_PASSES_PRUNE_H_
