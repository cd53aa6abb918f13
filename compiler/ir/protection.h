#ifndef TRIBUTARY_COMPILER_IR_PROTECTION_H_
#define TRIBUTARY_COMPILER_IR_PROTECTION_H_

#include <cstdint>

#include "compiler/ir/expr.h"

// The intrinsics behind secure sums and differential privacy. stdlib/_secure.py and
// stdlib/privacy.py put them in the terms of users.
namespace tributary::ir {

// W is structs of int64 arrays, which add modulo 2^64. The splitter writes a secure sum as an
// ordinary one between a mask and an unmask, which have the same literal n.
//
//   federated_secure_sum  {W}C -> W S
//   mask                  <{W}C,n> -> {W}C   It says nothing until the whole cohort's is added.
//   unmask                <W S,n> -> W S     Of that total, in the same stage.
Type SecureSumType(const Type& argument);
Type MaskType(const Type& argument);
Type UnmaskType(const Type& argument);
// The n of a call's argument. Throws unless it is a literal.
int64_t SumNumberOf(const Expr& argument);

// These are local. P is a struct of parts, each of floating arrays, and has the shapes of `like`.
// `clips` and `noises` have a float64 for each part: the length that it is cut down to, and the
// deviation of its noise as a multiple of that. A contribution that is not finite counts as zero.
//
//   private_sum           <(R -> P),R,like,clips,rate,noises> -> P
//       At a client. Samples the units of the rows R, and adds up what the function gives for each.
//   private_contribution  <(T -> P),T,like,clips,rate> -> W
//       At a client. What the function gives if the client is sampled, and else zeros.
//   private_noise         <W,clips,rate,noises> -> P as float64
//       At the server, of the sum of those.
Type PrivateSumType(const Type& argument);
Type PrivateContributionType(const Type& argument);
Type PrivateNoiseType(const Type& argument);

// The type of some of the rows of `rows`. Throws unless it is structs of arrays that have rows.
Type SomeRowsOf(const Type& rows);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_PROTECTION_H_
