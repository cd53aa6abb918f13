#ifndef TRIBUTARY_DATA_FILES_FILE_LIST_H_
#define TRIBUTARY_DATA_FILES_FILE_LIST_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "data/table/table.h"

namespace tributary {

struct ClientFile {
  std::string client;
  std::filesystem::path path;
  std::vector<FolderColumn> folder_columns;
};

// Lists the files that a dataset's `files` stand for, each with a distinct client name, in the
// order of those names. A pattern that finds nothing, or a file found twice, is refused.
absl::StatusOr<std::vector<ClientFile>> ListFiles(const Description& description);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FILES_FILE_LIST_H_
