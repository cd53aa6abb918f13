#ifndef TRIBUTARY_DATA_FILE_CONTENT_H_
#define TRIBUTARY_DATA_FILE_CONTENT_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tributary {

// Without an ending such as .gz or .zip.
std::filesystem::path UnpackedName(const std::filesystem::path& path);
inline bool IsPacked(const std::filesystem::path& path) { return UnpackedName(path) != path; }

// A file's bytes, unpacked if need be.
absl::StatusOr<std::string> ReadBytes(const std::filesystem::path& path);

struct ZipMember {
  std::string name;
  std::string bytes;
};
absl::StatusOr<std::vector<ZipMember>> ReadZip(const std::filesystem::path& path);

// A file's bytes, converted to UTF-8 unless `encoding` is empty, without a byte-order mark.
absl::StatusOr<std::string> ReadText(const std::filesystem::path& path,
                                     const std::string& encoding);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FILE_CONTENT_H_
