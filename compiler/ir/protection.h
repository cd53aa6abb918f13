#ifndef TRIBUTARY_COMPILER_IR_PROTECTION_H_
#define TRIBUTARY_COMPILER_IR_PROTECTION_H_

#include <cstdint>

#include "compiler/ir/expr.h"

// The typing rules of the intrinsics behind secure sums and differential privacy. Programs reach
// them through the modules in stdlib/privacy/.
namespace tributary::ir {

// W stands for nested structs of int64 arrays, which add modulo 2^64. The splitter rewrites a
// secure sum as an ordinary sum between a mask and an unmask, which carry the same literal number
// n.
//
//   federated_secure_sum  {W}C -> W S
//   mask                  <{W}C,n> -> {W}C   Reveals nothing until all clients' values are added.
//   unmask                <W S,n> -> W S     Takes that total, in the same stage.
Type SecureSumType(const Type& argument);
Type MaskType(const Type& argument);
Type UnmaskType(const Type& argument);
// Returns the number n in the argument of a mask or an unmask. Throws unless it is a literal.
int64_t SumNumberOf(const Expr& argument);

// The following intrinsics are local. P is a struct of parts, each made of floating arrays, and has
// the shapes of `like`. `clips` and `noises` have one float64 for each part: the norm to which the
// part is clipped, and the standard deviation of its noise as a multiple of that norm. A
// contribution that is not finite counts as zero.
//
//   private_sum           <(R -> P),R,like,clips,rate,noises> -> P
//       Runs at a client. Samples units from the rows R, and adds up the function's results.
//   private_contribution  <(T -> P),T,like,clips,rate> -> W
//       Runs at a client. Gives the function's result if the client is sampled, or else zeros.
//   private_noise         <W,clips,rate,noises> -> P as float64
//       Runs at the server. Adds noise to the sum of the contributions.
Type PrivateSumType(const Type& argument);
Type PrivateContributionType(const Type& argument);
Type PrivateNoiseType(const Type& argument);

// Returns the type of a subset of the rows of `rows`. Throws unless every leaf is an array with
// rows.
Type SomeRowsOf(const Type& rows);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_PROTECTION_H_
