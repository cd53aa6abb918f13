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

// Reads a whole file or pipe. Refuses one that is unreadable or longer than `max_bytes`.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path,
                                     int64_t max_bytes = INT64_MAX);

// Also returns false if the file system cannot answer.
bool FileExists(const std::filesystem::path& path);

// Replaces any file at `to`. The change is durable only after SyncFolder.
absl::Status RenameFile(const std::filesystem::path& from, const std::filesystem::path& to);
// Removes the file, and ignores any failure.
void RemoveFile(const std::filesystem::path& path);

// When one of the functions below returns OK, its changes are on the disk.

enum class Readers { kAnyone, kOwnerAlone };

// Writes beside `path` and renames, so that a crash leaves the old file or the new one, whole.
absl::Status ReplaceFile(const std::filesystem::path& path, const absl::Cord& content,
                         Readers readers = Readers::kAnyone);

// Writes in place, so a crash can leave a partial file. The caller must be able to detect one.
absl::Status WriteFile(const std::filesystem::path& path, const absl::Cord& content);

// If this fails, the file keeps its former length.
absl::Status AppendToFile(const std::filesystem::path& path, std::string_view content);

// Makes durable the creation, renaming and removal of files in the folder.
absl::Status SyncFolder(const std::filesystem::path& path);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_FILES_H_
