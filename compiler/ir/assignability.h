#ifndef TRIBUTARY_COMPILER_IR_ASSIGNABILITY_H_
#define TRIBUTARY_COMPILER_IR_ASSIGNABILITY_H_

#include <optional>
#include <string>
#include <string_view>

#include "compiler/ir/type.h"

namespace tributary::ir {

// Whether every value of `source` may be used as one of `target`.
bool IsAssignable(const Type& target, const Type& source);

// Throws an Error under `code` unless IsAssignable. After `what`, its message has both types and
// the element where they part.
void CheckAssignable(const Type& target, const Type& source, const char* code,
                     std::string_view what);

// The narrowest local type that both are assignable to, if there is one.
std::optional<Type> Join(const Type& a, const Type& b);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_ASSIGNABILITY_H_
