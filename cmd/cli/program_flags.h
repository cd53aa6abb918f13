#ifndef TRIBUTARY_CMD_CLI_PROGRAM_FLAGS_H_
#define TRIBUTARY_CMD_CLI_PROGRAM_FLAGS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cmd/flags/command_line.h"
#include "launch/program_file.h"

namespace tributary {

// NAME=VALUE flags by name. Refuses one without a name, or a name given twice.
absl::StatusOr<std::map<std::string, std::string>> ParseAssignments(
    const std::string& flag, const std::vector<std::string>& given);

// `data` gives the types of the rows that the program leaves out.
absl::StatusOr<LoadedProgram> LoadProgram(const ProgramFlags& flags, const Catalog& data);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_CLI_PROGRAM_FLAGS_H_
