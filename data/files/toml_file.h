#ifndef TRIBUTARY_DATA_FILES_TOML_FILE_H_
#define TRIBUTARY_DATA_FILES_TOML_FILE_H_

#include <toml++/toml.h>

#include <filesystem>

#include "absl/status/statusor.h"

namespace tributary {

// Parses a TOML file. A refusal names the file and the line. A file is also refused if it is so
// long or so deep that the parser would stall or overflow the stack.
absl::StatusOr<toml::table> ReadTomlFile(const std::filesystem::path& path);

// The same for a text, which `path` only names in messages.
absl::StatusOr<toml::table> ParseToml(std::string_view text, const std::filesystem::path& path);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FILES_TOML_FILE_H_
