#ifndef TRIBUTARY_COMPILER_COMPILE_H_
#define TRIBUTARY_COMPILER_COMPILE_H_

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/program.h"

namespace tributary {

struct CompileOptions {
  // Values that override the defaults of tb.param.
  Settings settings;
  // Receives each line that module-level code prints. It may be empty.
  std::function<void(const std::string&)> print;
};

// Compiles Python source. `path` names it in messages, and `import` looks beside it. A program
// that is wrong is refused, with the place and what to do about it.
absl::StatusOr<Program> Compile(std::string_view source, const std::filesystem::path& path,
                                const CompileOptions& options = {});

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_COMPILE_H_
