#ifndef TRIBUTARY_DATA_FILES_FOLDER_LISTING_H_
#define TRIBUTARY_DATA_FILES_FOLDER_LISTING_H_

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "data/table/table.h"

// Decides which files of a folder are its tables. Whatever could hold rows is either listed or
// refused by name, so that no site is left out without a word.
namespace tributary {

// The tables in `folder` and in its Hive partitions, which are folders named like `site=north`.
absl::StatusOr<std::vector<std::filesystem::path>> ListFolder(const std::filesystem::path& folder);

// Refuses a folder that is about to be passed over, if anything in it could hold rows.
absl::Status CheckHoldsNoRows(const std::filesystem::path& folder);

// Refuses `folder` if it is a table whose log says which of its files count, or is a partition of
// such a table.
absl::Status CheckHasNoLog(std::filesystem::path folder);

// The columns that the Hive partitions around `file` give to its rows, from the outermost.
std::vector<FolderColumn> FolderColumnsOf(const std::filesystem::path& file);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FILES_FOLDER_LISTING_H_
