#ifndef TRIBUTARY_COMPILER_MERGEABLE_REJOIN_H_
#define TRIBUTARY_COMPILER_MERGEABLE_REJOIN_H_

#include "compiler/mergeable/entry.h"

namespace tributary::ir {

// The inverse of Split. Returns one lambda in normal form, whose stages give the same bits when it
// is split again. Only code that depends on a slice's own aggregations stays inside its stage's
// `up_to_merge`.
Expr Rejoin(const Entry& entry);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_MERGEABLE_REJOIN_H_
