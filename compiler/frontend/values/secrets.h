#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_SECRETS_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_SECRETS_H_

#include "compiler/frontend/values/object.h"

// Conversions between secrets, the values of parties, and public values.
namespace tributary::frontend {

// Returns `type` with `name` given to each party in it that has no name.
Annotation WithPartyNamed(Annotation type, const std::string& name);

// Makes a secret of a value that has no placement, or is at the server or at all clients.
Object Conceal(Interpreter& in, const Object& value);

// Conceals each leaf of `value` that is secret in `target`, if the value fits that type.
Object ConcealAs(Interpreter& in, const Object& value, const ir::Type& target);

// Converts a value at the server to one with no placement.
Object Unplace(Interpreter& in, const Opaque& placed);

// If any of an op's `operands` is secret, those at the server take part as public values.
void LetServerMeetSecrets(Interpreter& in, Objects& operands);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_SECRETS_H_
