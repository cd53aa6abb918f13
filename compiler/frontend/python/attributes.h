#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_ATTRIBUTES_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_ATTRIBUTES_H_

#include <string>

#include "compiler/frontend/values/value.h"

namespace tributary::frontend {

// `object.name`, or no value if there is no such attribute.
Value FindAttribute(Interpreter& in, const Value& object, const std::string& name);

// The same, but throws error[attribute].
Value GetAttribute(Interpreter& in, const Value& object, const std::string& name);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_ATTRIBUTES_H_
