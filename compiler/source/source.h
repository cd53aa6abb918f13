#ifndef TRIBUTARY_COMPILER_SOURCE_SOURCE_H_
#define TRIBUTARY_COMPILER_SOURCE_SOURCE_H_

#include <string>

#include "absl/status/statusor.h"
#include "compiler/program.h"

namespace tributary {

// Prints a compiled program as source, with its derivatives, the keys of its random draws and the
// parts of each stage written out. That source compiles again, and gives the same results.
absl::StatusOr<std::string> ToSource(const Program& program);

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_SOURCE_SOURCE_H_
