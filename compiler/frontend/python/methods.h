#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_METHODS_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_METHODS_H_

#include "compiler/frontend/values/namespace.h"

namespace tributary::frontend {

// Returns the methods of `object`'s type, or null if it has none. Each method takes the object as
// its first argument.
const Namespace* MethodsOf(const Object& object);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_METHODS_H_
