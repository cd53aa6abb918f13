#ifndef TRIBUTARY_BASE_MAPPED_FILE_H_
#define TRIBUTARY_BASE_MAPPED_FILE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"

namespace tributary {

// A file as it was at one time.
struct FileVersion {
  // Whether the same file has been written to since. One that was replaced or removed has not.
  bool IsOverwritten() const;

  std::filesystem::path path;
  uint64_t inode = 0;
  int64_t modified_nanoseconds = 0;
};

// Bytes of a file, which the system reads when they are first used and shares among processes.
struct MappedBytes {
  std::string_view bytes;
  // While it lives, the bytes stay mapped and the file has a shared flock.
  std::shared_ptr<const void> owner;
  FileVersion version;
};

// Maps `length` bytes from `offset` on, or else all the rest. Refuses a file that is unreadable, or
// that does not have those bytes.
absl::StatusOr<MappedBytes> MapFile(const std::filesystem::path& path, int64_t offset = 0,
                                    std::optional<int64_t> length = {});

}  // namespace tributary

#endif  // TRIBUTARY_BASE_MAPPED_FILE_H_
