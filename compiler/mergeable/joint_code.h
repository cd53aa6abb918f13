#ifndef TRIBUTARY_COMPILER_MERGEABLE_JOINT_CODE_H_
#define TRIBUTARY_COMPILER_MERGEABLE_JOINT_CODE_H_

#include "compiler/ir/expr.h"

namespace tributary::ir {

// Moves all the code of `lambda`, which is in normal form, that needs a secret or the shape of one
// into calls of `jointly`. If other code needs something public that such a call computes, the
// parties publish it.
Expr GatherJointCode(const Expr& lambda);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_MERGEABLE_JOINT_CODE_H_
