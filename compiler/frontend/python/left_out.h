#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_LEFT_OUT_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_LEFT_OUT_H_

#include <string>
#include <string_view>

#include "compiler/frontend/values/object.h"

// Advice for a program that uses a name from Python or its libraries which our language lacks.
namespace tributary::frontend {

// Throws error[unsupported] if `name` is such a built-in.
void RefuseLeftOutBuiltin(std::string_view name);
// These return "" if there is no advice. HelpForImport's text ends in "; ", so more can follow.
std::string HelpForImport(std::string_view module);
std::string HelpForAttribute(const Object& object, std::string_view name);

// Returns advice for a variable that is Unusable for this reason.
std::string HelpForJoin(std::string_view reason);
inline constexpr char kHelpForCollecting[] =
    "a list can grow at run time if its items are arrays of one dtype and rank. You can then "
    "append "
    "to it, index it and loop over it, or make an array of it with tb.stack or tb.concat";

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_LEFT_OUT_H_
