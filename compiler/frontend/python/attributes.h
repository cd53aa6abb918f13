#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_ATTRIBUTES_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_ATTRIBUTES_H_

#include <string>

#include "compiler/frontend/values/object.h"

namespace tributary::frontend {

// Evaluates `object.name`. Returns an undefined object if there is no such attribute.
Object FindAttribute(Interpreter& in, const Object& object, const std::string& name);

// Like FindAttribute, but throws error[attribute] if there is no such attribute.
Object GetAttribute(Interpreter& in, const Object& object, const std::string& name);
// Returns the `__call__` method of a NamedTuple, or an undefined object if `object` has none.
Object CallMethodOf(Interpreter& in, const Object& object);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_ATTRIBUTES_H_
