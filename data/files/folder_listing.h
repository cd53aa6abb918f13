#ifndef TRIBUTARY_DATA_FILES_FOLDER_LISTING_H_
#define TRIBUTARY_DATA_FILES_FOLDER_LISTING_H_

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "data/table/table.h"

// Decides which files of a folder are its tables. Whatever could hold rows is either listed or
// refused by name, so that no site is silently left out.
namespace tributary {

// Lists the tables in `folder` and in its Hive partitions, which are folders named like
// `site=north`.
absl::StatusOr<std::vector<std::filesystem::path>> ListFolder(const std::filesystem::path& folder);

// Refuses a folder that is about to be passed over, if anything in it could hold rows.
absl::Status CheckHoldsNoRows(const std::filesystem::path& folder);

// Refuses `folder` if it is a Delta, Hudi or Iceberg table, or a partition of one. Only the log of
// such a table says which of its files are current.
absl::Status CheckHasNoLog(std::filesystem::path folder);

// Returns the columns that the Hive partitions around `file` give to its rows, outermost first.
std::vector<FolderColumn> FolderColumnsOf(const std::filesystem::path& file);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FILES_FOLDER_LISTING_H_
