#ifndef TRIBUTARY_DATA_FILES_UNPACK_H_
#define TRIBUTARY_DATA_FILES_UNPACK_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

// Reads files that may be compressed, or may be archives. The ending of the name tells which.
namespace tributary {

inline constexpr int64_t kMaxFileBytes = int64_t{16} << 30;

// Returns `path` without a last ending such as .gz or .zip.
std::filesystem::path UnpackedName(const std::filesystem::path& path);
inline bool IsPacked(const std::filesystem::path& path) { return UnpackedName(path) != path; }

// Returns a file's bytes, and unpacks them first if the file is packed.
absl::StatusOr<std::string> ReadBytes(const std::filesystem::path& path);

struct ZipMember {
  std::string name;
  std::string bytes;
};
// Refuses an archive whose members have more than `limit` bytes together.
absl::StatusOr<std::vector<ZipMember>> ReadZip(const std::filesystem::path& path,
                                               int64_t limit = kMaxFileBytes);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FILES_UNPACK_H_
