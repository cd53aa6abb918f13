#include "launch/program_file.h"

#include <utility>

#include "absl/strings/match.h"
#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "launch/output_file.h"

namespace tributary {

RowFinder RowsIn(Catalog catalog) {
  return [catalog = std::move(catalog)](
             const std::string& dataset,
             std::optional<DType> floats) -> absl::StatusOr<std::vector<RowField>> {
    std::vector<RowField> rows;
    if (!catalog.Has(dataset)) return rows;
    TRIB_ASSIGN_OR_RETURN(const std::vector<Field> fields, catalog.InferFields(dataset, floats));
    for (const auto& [name, spec] : fields) rows.push_back({name, spec});
    return rows;
  };
}

absl::StatusOr<LoadedProgram> LoadProgram(const std::filesystem::path& path,
                                          const CompileOptions& options) {
  TRIB_ASSIGN_OR_RETURN(const std::string content, ReadFile(path, kMaxProgramBytes));
  if (absl::EndsWithIgnoreCase(path.string(), ".pb")) {
    absl::StatusOr<Program> program = DecodeProgram(content);
    if (!program.ok()) return Annotate(program.status(), path.string());
    TRIB_RETURN_IF_ERROR(program->ResolveParameters(options.settings).status());
    return LoadedProgram{*std::move(program), options.settings};
  }
  TRIB_ASSIGN_OR_RETURN(Program program, Compile(content, path, options));
  return LoadedProgram{std::move(program)};
}

absl::Status SaveProgram(const Program& program, const std::filesystem::path& path,
                         const std::filesystem::path& input) {
  if (path.extension() == ".py") {
    return Refused(Option("output", path.string()),
                   " would replace source with a compiled program; name it .pb");
  }
  TRIB_RETURN_IF_ERROR(CheckNotOfRun(path));
  return WriteOutputFile(path, EncodeProgram(program), {"a compiled program", IsCompiledProgram},
                         input);
}

}  // namespace tributary
