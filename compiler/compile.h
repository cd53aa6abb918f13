#ifndef TRIBUTARY_COMPILER_COMPILE_H_
#define TRIBUTARY_COMPILER_COMPILE_H_

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/program.h"

namespace tributary {

// An array of a dataset. Its first dimension is the row.
struct RowField {
  std::string name;
  TensorSpec spec;
  // If its numbers might be codes, this names two that differ only as text.
  std::string twins;
};

// Gives the fields of the dataset of that name, or none if there is no such dataset. If `floats` is
// given, it is the dtype of all floating fields.
using RowFinder = std::function<absl::StatusOr<std::vector<RowField>>(const std::string& dataset,
                                                                      std::optional<DType> floats)>;

struct CompileOptions {
  // Values that override the defaults of tb.param.
  Settings settings;
  // Receives each line that module-level code prints. It may be empty.
  std::function<void(const std::string&)> print;
  // Provides the types of rows that the program leaves out. It may be empty.
  RowFinder rows;
};

// Compiles Python source. `path` names it in messages, and `import` looks beside it. A program
// that is wrong is refused, with the place and what to do about it.
absl::StatusOr<Program> Compile(std::string_view source, const std::filesystem::path& path,
                                const CompileOptions& options = {});

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_COMPILE_H_
