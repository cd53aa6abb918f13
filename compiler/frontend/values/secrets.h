#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_SECRETS_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_SECRETS_H_

#include "compiler/frontend/values/value.h"

// Where secrets, parties and public values meet in a program.
namespace tributary::frontend {

// `type`, with `name` for each party in it that has none.
Annotation WithPartyNamed(Annotation type, const std::string& name);

// A value with no placement, or one at the server or at all clients, as a secret.
Value Conceal(Interpreter& in, const Value& value);

// `value`, with each leaf concealed that is secret in `target`, if it fits that.
Value ConcealAs(Interpreter& in, const Value& value, const ir::Type& target);

// A value at the server, as one with no placement.
Value Unplace(Interpreter& in, const Opaque& placed);

// If any of an op's `operands` is secret, those at the server take part as public values.
void LetServerMeetSecrets(Interpreter& in, Values& operands);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_SECRETS_H_
