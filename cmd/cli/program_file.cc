#include "cmd/cli/program_file.h"

#include <iostream>
#include <utility>

#include "absl/strings/match.h"
#include "base/error.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler/compile.h"
#include "compiler/encoding.h"

namespace tributary {

absl::StatusOr<std::map<std::string, std::string>> ParseAssignments(
    const std::string& flag, const std::vector<std::string>& given) {
  std::map<std::string, std::string> assignments;
  for (const std::string& text : given) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos)
      return Refused(flag, " takes NAME=VALUE, not '", text.substr(0, 60), "'");
    if (!assignments.emplace(text.substr(0, equals), text.substr(equals + 1)).second) {
      return Refused(flag, " ", text.substr(0, equals), " is given twice");
    }
  }
  return assignments;
}

absl::StatusOr<LoadedProgram> LoadProgram(const std::filesystem::path& path,
                                          const std::vector<std::string>& set_flags) {
  TRIB_ASSIGN_OR_RETURN(Settings settings, ParseAssignments("--set", set_flags));
  TRIB_ASSIGN_OR_RETURN(const std::string content, ReadFile(path, kMaxProgramBytes));
  if (absl::EndsWithIgnoreCase(path.string(), ".pb")) {
    absl::StatusOr<Program> program = DecodeProgram(content);
    if (!program.ok()) return Annotate(program.status(), path.string());
    TRIB_RETURN_IF_ERROR(program->ResolveParameters(settings).status());
    return LoadedProgram{*std::move(program), std::move(settings)};
  }
  const auto print = [](const std::string& line) { std::cerr << line << '\n'; };
  TRIB_ASSIGN_OR_RETURN(Program program, Compile(content, path, {std::move(settings), print}));
  return LoadedProgram{std::move(program)};
}

}  // namespace tributary
