#ifndef TRIBUTARY_DATA_FILES_TEXT_FILE_H_
#define TRIBUTARY_DATA_FILES_TEXT_FILE_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace tributary {

// Returns a file's text in UTF-8, without a byte-order mark. If the file has such a mark, the mark
// gives its encoding. Otherwise the file is in `encoding`, or in UTF-8 if that is empty.
absl::StatusOr<std::string> ReadText(const std::filesystem::path& path, std::string encoding);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FILES_TEXT_FILE_H_
