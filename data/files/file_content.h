#ifndef TRIBUTARY_DATA_FILES_FILE_CONTENT_H_
#define TRIBUTARY_DATA_FILES_FILE_CONTENT_H_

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

// A file's text in UTF-8, without a byte-order mark. Such a mark settles the encoding. Otherwise
// that is `encoding`, or UTF-8 if `encoding` is empty.
absl::StatusOr<std::string> ReadText(const std::filesystem::path& path, std::string encoding);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FILES_FILE_CONTENT_H_
