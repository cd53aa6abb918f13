#ifndef TRIBUTARY_COMPILER_IR_SECRETS_H_
#define TRIBUTARY_COMPILER_IR_SECRETS_H_

#include <cstdint>

#include "compiler/ir/expr.h"

// The typing rules of the intrinsics for secrets. A secret has no placement: every party has a
// share of it. A public value may stand wherever a secret can.
//
//   share             T@PARTY -> secret(T)
//   share_of          <{T}C,client> -> secret(T)
//   share_all         {T}C -> secret(T), joined along the first axis
//   reveal            S -> T@SERVER, where T is S with nothing secret
//   reveal_to         <S,U@PARTY> -> T@PARTY
//   reveal_to_client  <S,client> -> {<>}C
//   public            T@SERVER -> T
//
// The splitter turns a reveal into a sum of fresh shares, and gathers all code on secrets into
// calls of `jointly`. A public value that such code computes, such as a shape, is placed @PARTIES.
//
//   open              S -> {shares of S}C
//   jointly           <(P -> R),P@PARTIES> -> R, with each leaf that is public @PARTIES
//   publish           T@PARTIES -> {T}C
namespace tributary::ir {

// Each rule takes the type of the argument, and returns that of the result.
Type ShareType(const Type& argument);
Type ShareOfType(const Type& argument);
Type ShareAllType(const Type& argument);
Type RevealType(const Type& argument);
Type RevealToType(const Type& argument);
Type RevealToClientType(const Type& argument);
Type PublicType(const Type& argument);
Type OpenType(const Type& argument);
Type JointlyType(const Type& argument);
Type PublishType(const Type& argument);

// Returns `type` with each leaf made secret. Throws unless every leaf is a dense tensor of numbers.
Type Concealed(const Type& type);

// Like Concealed, but each leaf becomes the type of its int64 share.
Type SharesOf(const Type& type);

// Returns `state`, with a leaf made secret wherever the matching leaf of `other` is secret. This
// applies only where the two have the same structure.
Type WithSecretsOf(const Type& state, const Type& other);

// Returns the client number in the argument of a call. Throws unless it is a literal.
int64_t ClientOf(const Expr& argument);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_SECRETS_H_
