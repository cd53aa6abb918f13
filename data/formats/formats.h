#ifndef TRIBUTARY_DATA_FORMATS_FORMATS_H_
#define TRIBUTARY_DATA_FORMATS_FORMATS_H_

#include <filesystem>

#include "absl/status/status.h"
#include "data/table/table.h"

// Chooses a table's reader by the ending of its name.
namespace tributary {

// Whether a folder's listing takes this file for a table.
bool IsNamedLikeTable(const std::filesystem::path& path);
bool HoldsOneArray(const std::filesystem::path& path);

// Whether reading the file again costs little more than reading a scratch copy of its values.
bool IsQuickToRead(const std::filesystem::path& path);

// Reads one of a description's `files`. A file with an unknown ending is read as CSV.
absl::Status ReadTableFile(const std::filesystem::path& path, const Reading& reading);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_FORMATS_H_
