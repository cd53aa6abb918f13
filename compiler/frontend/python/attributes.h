#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_ATTRIBUTES_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_ATTRIBUTES_H_

#include <string>

#include "compiler/frontend/values/object.h"

namespace tributary::frontend {

// `object.name`, or no value if there is no such attribute.
Object FindAttribute(Interpreter& in, const Object& object, const std::string& name);

// The same, but throws error[attribute].
Object GetAttribute(Interpreter& in, const Object& object, const std::string& name);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_ATTRIBUTES_H_
