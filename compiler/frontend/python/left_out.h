#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_LEFT_OUT_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_LEFT_OUT_H_

#include <string>
#include <string_view>

#include "compiler/frontend/values/object.h"

// What to write in place of the names that Python and its libraries have, and the language has not.
namespace tributary::frontend {

// Throws error[unsupported] if `name` is such a built-in.
void RefuseLeftOutBuiltin(std::string_view name);
// These are empty if there is nothing to say. The first ends so that more can follow.
std::string HelpForImport(std::string_view module);
std::string HelpForAttribute(const Object& object, std::string_view name);

// For a variable that is Unusable for this reason.
std::string HelpForJoin(std::string_view reason);
inline constexpr char kHelpForCollecting[] =
    "a list has a fixed length; add up in a for loop, or make an array first and fill it with out "
    "= out.at[i].set(y)";

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_LEFT_OUT_H_
