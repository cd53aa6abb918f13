#ifndef TRIBUTARY_COMPILER_IR_ASSIGNABILITY_H_
#define TRIBUTARY_COMPILER_IR_ASSIGNABILITY_H_

#include <optional>
#include <string>
#include <string_view>

#include "compiler/ir/type.h"

namespace tributary::ir {

// Whether every value of `source` may be used as one of `target`.
bool IsAssignable(const Type& target, const Type& source);

// Throws an Error with `code` unless IsAssignable. The message starts with `what`, and then shows
// both types and the element at which they differ.
void CheckAssignable(const Type& target, const Type& source, const char* code,
                     std::string_view what);

// Returns the narrowest local type to which both are assignable, if there is one.
std::optional<Type> Join(const Type& a, const Type& b);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_ASSIGNABILITY_H_
