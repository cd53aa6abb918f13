#ifndef TRIBUTARY_COMPILER_MERGEABLE_JOINT_CODE_H_
#define TRIBUTARY_COMPILER_MERGEABLE_JOINT_CODE_H_

#include "compiler/ir/expr.h"

namespace tributary::ir {

// Moves all code that needs a secret, or the shape of one, into calls of `jointly`. `lambda` must
// be in normal form. If other code needs a public value that such a call computes, the parties
// publish that value.
Expr GatherJointCode(const Expr& lambda);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_MERGEABLE_JOINT_CODE_H_
