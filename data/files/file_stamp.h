#ifndef TRIBUTARY_DATA_FILES_FILE_STAMP_H_
#define TRIBUTARY_DATA_FILES_FILE_STAMP_H_

#include <array>
#include <cstdint>
#include <filesystem>

#include "absl/status/status.h"

namespace tributary {

// Remembers which version of a file was there when a job first read it.
class FileStamp {
 public:
  explicit FileStamp(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }

  // Refuses a file that has been written, replaced or removed since. A pipe never changes.
  absl::Status Check() const;

 private:
  std::filesystem::path path_;
  std::array<int64_t, 3> version_;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FILES_FILE_STAMP_H_
