#ifndef TRIBUTARY_COMPILER_MERGEABLE_REJOIN_H_
#define TRIBUTARY_COMPILER_MERGEABLE_REJOIN_H_

#include "compiler/mergeable/entry.h"

namespace tributary::ir {

// The inverse of Split: one lambda in normal form, which splits into stages that give the same
// bits. Only what depends on a slice's own aggregations stays inside its stage's `up_to_merge`.
Expr Rejoin(const Entry& entry);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_MERGEABLE_REJOIN_H_
