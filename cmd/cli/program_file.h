#ifndef TRIBUTARY_CMD_CLI_PROGRAM_FILE_H_
#define TRIBUTARY_CMD_CLI_PROGRAM_FILE_H_

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/program.h"

namespace tributary {

// NAME=VALUE flags by name. Refuses one without a name, or a name given twice.
absl::StatusOr<std::map<std::string, std::string>> ParseAssignments(
    const std::string& flag, const std::vector<std::string>& given);

struct LoadedProgram {
  Program program;
  // The settings that were not compiled in, and are left for a run.
  Settings settings;
};

// Verifies a file whose name ends in .pb, and compiles any other.
absl::StatusOr<LoadedProgram> LoadProgram(const std::filesystem::path& path,
                                          const std::vector<std::string>& set_flags);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_CLI_PROGRAM_FILE_H_
