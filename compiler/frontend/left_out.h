#ifndef TRIBUTARY_COMPILER_FRONTEND_LEFT_OUT_H_
#define TRIBUTARY_COMPILER_FRONTEND_LEFT_OUT_H_

#include <string>
#include <string_view>

#include "compiler/frontend/value.h"

// What to write in place of the names that Python and its libraries have, and the language has not.
namespace tributary::frontend {

// Throws error[unsupported] if `name` is such a built-in.
void RefuseLeftOutBuiltin(std::string_view name);
// These are empty if there is nothing to say. The first ends so that more can follow.
std::string HelpForImport(std::string_view module);
std::string HelpForAttribute(const Value& object, std::string_view name);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_LEFT_OUT_H_
