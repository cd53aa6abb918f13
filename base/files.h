#ifndef TRIBUTARY_BASE_FILES_H_
#define TRIBUTARY_BASE_FILES_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace tributary {

// The bytes of a file or pipe. One that is unreadable or longer than `max_bytes` is refused.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path,
                                     int64_t max_bytes = INT64_MAX);

// False also if that cannot be told.
bool FileExists(const std::filesystem::path& path);

// Replaces a file at `to`. It is on the disk only after SyncFolder.
absl::Status RenameFile(const std::filesystem::path& from, const std::filesystem::path& to);
// If it is there and can be removed.
void RemoveFile(const std::filesystem::path& path);

// What each of the following has done is on the disk when it returns OK.

enum class Readers { kAnyone, kOwnerAlone };

// Writes beside `path` and renames, so that a crash leaves the old file or the new one, whole.
absl::Status ReplaceFile(const std::filesystem::path& path, const absl::Cord& content,
                         Readers readers = Readers::kAnyone);

// Writes in place, for a caller that knows how to tell a torn file.
absl::Status WriteFile(const std::filesystem::path& path, const absl::Cord& content);

// A failure leaves the file as long as it was.
absl::Status AppendToFile(const std::filesystem::path& path, std::string_view content);

// The names in the folder.
absl::Status SyncFolder(const std::filesystem::path& path);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_FILES_H_
