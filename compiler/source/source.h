#ifndef TRIBUTARY_COMPILER_SOURCE_SOURCE_H_
#define TRIBUTARY_COMPILER_SOURCE_SOURCE_H_

#include <string>

#include "absl/status/statusor.h"
#include "compiler/program.h"

namespace tributary {

// What the compiler made of a program, as a program. Derivatives, the keys of random draws and the
// parts of each stage are written out. It compiles again, and then gives the same results.
absl::StatusOr<std::string> ToSource(const Program& program);

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_SOURCE_SOURCE_H_
