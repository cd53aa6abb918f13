#ifndef TRIBUTARY_BASE_FILES_H_
#define TRIBUTARY_BASE_FILES_H_

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace tributary {

// The bytes of a file or pipe. One that is unreadable or longer than `max_bytes` is refused.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t max_bytes);

// Writes beside `path` and renames, so that a crash leaves the old file or the new one, whole.
absl::Status ReplaceFile(const std::filesystem::path& path, const absl::Cord& content);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_FILES_H_
