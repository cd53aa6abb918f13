#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_METHODS_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_METHODS_H_

#include "compiler/frontend/values/namespace.h"

namespace tributary::frontend {

// The methods of `object`'s type, each of which takes the object first. Null if it has none.
const Namespace* MethodsOf(const Object& object);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_METHODS_H_
