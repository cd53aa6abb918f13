#ifndef TRIBUTARY_COMPILER_REFERENCE_REFERENCE_H_
#define TRIBUTARY_COMPILER_REFERENCE_REFERENCE_H_

#include <map>
#include <string>

// The files that are generated from the op table. `./bazelw run //compiler/reference:write` writes
// them, and a test fails if one is out of date.
namespace tributary {

inline constexpr const char* kOpPagePath = "docs/ops.md";
std::string OpPage();

// Type stubs for the module `tributary`, by their paths in the repository.
std::map<std::string, std::string> TypeStubs();

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_REFERENCE_REFERENCE_H_
