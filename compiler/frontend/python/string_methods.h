#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_STRING_METHODS_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_STRING_METHODS_H_

#include "compiler/frontend/values/namespace.h"

namespace tributary::frontend {

// The methods of a string that is known at compile time.
Namespace StringMethods();

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_STRING_METHODS_H_
