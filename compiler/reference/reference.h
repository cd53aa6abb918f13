#ifndef TRIBUTARY_COMPILER_REFERENCE_REFERENCE_H_
#define TRIBUTARY_COMPILER_REFERENCE_REFERENCE_H_

#include <map>
#include <string>

// The files that are generated from the op table. `./bazelw run //compiler/reference:write` writes
// them, and a test fails if one is out of date.
namespace tributary {

std::string OpPage();

// These give files by their paths in the repository.

// Type stubs for the module `tributary`.
std::map<std::string, std::string> TypeStubs();
// A C++ function for each op.
std::map<std::string, std::string> NamedOps();

inline std::map<std::string, std::string> GeneratedFiles() {
  std::map<std::string, std::string> files = TypeStubs();
  files.merge(NamedOps());
  files["docs/ops.md"] = OpPage();
  return files;
}

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_REFERENCE_REFERENCE_H_
