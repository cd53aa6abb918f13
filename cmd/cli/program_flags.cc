#include "cmd/cli/program_flags.h"

#include <iostream>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"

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

absl::StatusOr<LoadedProgram> LoadProgram(const ProgramFlags& flags, const Catalog& data) {
  TRIB_ASSIGN_OR_RETURN(Settings settings, ParseAssignments("--set", flags.settings));
  const auto print = [](const std::string& line) { std::cerr << line << '\n'; };
  return LoadProgram(flags.file, {std::move(settings), print, RowsIn(data)});
}

}  // namespace tributary
