#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_SECRETS_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_SECRETS_H_

#include "compiler/frontend/values/object.h"

// Where secrets, parties and public values meet in a program.
namespace tributary::frontend {

// `type`, with `name` for each party in it that has none.
Annotation WithPartyNamed(Annotation type, const std::string& name);

// A value with no placement, or one at the server or at all clients, as a secret.
Object Conceal(Interpreter& in, const Object& value);

// `value`, with each leaf concealed that is secret in `target`, if it fits that.
Object ConcealAs(Interpreter& in, const Object& value, const ir::Type& target);

// A value at the server, as one with no placement.
Object Unplace(Interpreter& in, const Opaque& placed);

// If any of an op's `operands` is secret, those at the server take part as public values.
void LetServerMeetSecrets(Interpreter& in, Objects& operands);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_SECRETS_H_
