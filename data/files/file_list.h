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

// The files that `patterns` (files, globs or folders, relative to `folder`) stand for, in order of
// their distinct client names. A pattern that finds nothing, or a file found twice, is refused.
absl::StatusOr<std::vector<ClientFile>> ListFiles(const std::filesystem::path& folder,
                                                  const std::vector<std::string>& patterns);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FILES_FILE_LIST_H_
