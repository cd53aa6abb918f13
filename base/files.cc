#include "base/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <tuple>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/huge_pages.h"

namespace tributary {
namespace {

absl::Status CannotWrite(const std::filesystem::path& path) {
  return Failed("cannot write ", path.string(), ": ", std::generic_category().message(errno));
}

std::filesystem::path FolderOf(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

// A name beside `path` that no other thread or process is writing.
std::string TemporaryName(const std::filesystem::path& path) {
  static std::atomic<uint64_t> count = 0;
  return absl::StrCat(path.string(), ".", getpid(), ".", count++);
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t max_bytes) {
  const auto unreadable = [&path] {
    return Refused("cannot read ", path.string(), ": ", std::generic_category().message(errno));
  };
  const auto too_long = [&] {
    return Refused(path.string(), " is longer than the limit of ", max_bytes, " bytes");
  };
  const Descriptor file(path, O_RDONLY);
  if (!file.is_open()) return unreadable();
  std::string content;
  std::error_code not_regular;
  if (const uintmax_t size = std::filesystem::file_size(path, not_regular); !not_regular) {
    if (size > max_bytes) return too_long();
    content.reserve(size);
    AskForHugePages(content.data(), size);
  }
  std::array<char, 1 << 16> buffer;
  while (const ssize_t count = read(file.number(), buffer.data(), buffer.size())) {
    if (count < 0) return unreadable();
    content.append(buffer.data(), count);
    if (content.size() > max_bytes) return too_long();
  }
  return content;
}

bool FileExists(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

absl::Status RenameFile(const std::filesystem::path& from, const std::filesystem::path& to) {
  return std::rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : CannotWrite(to);
}

void RemoveFile(const std::filesystem::path& path) { std::remove(path.c_str()); }

absl::Status ReplaceFile(const std::filesystem::path& path, const absl::Cord& content,
                         Readers readers) {
  // Renaming would replace a device such as /dev/null instead of writing to it.
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored)) return WriteFile(path, content);
  // It would also replace a link, such as /dev/stdout, instead of the file that the link names.
  std::filesystem::path target = std::filesystem::canonical(path, ignored);
  if (target.empty()) target = path;
  const std::string written = TemporaryName(target);
  const Descriptor file(written, O_WRONLY | O_CREAT | O_TRUNC,
                        readers == Readers::kAnyone ? 0666 : 0600);
  if (file.is_open() && file.Write(content) && file.Sync() &&
      std::rename(written.c_str(), target.c_str()) == 0) {
    return SyncFolder(FolderOf(target));
  }
  absl::Status status = CannotWrite(path);
  RemoveFile(written);
  return status;
}

absl::Status WriteFile(const std::filesystem::path& path, const absl::Cord& content) {
  const Descriptor file(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file.is_open() || !file.Write(content) || !file.Sync()) return CannotWrite(path);
  return SyncFolder(FolderOf(path));
}

absl::Status AppendToFile(const std::filesystem::path& path, std::string_view content) {
  const Descriptor file(path, O_WRONLY | O_CREAT | O_APPEND);
  if (!file.is_open()) return CannotWrite(path);
  const off_t length = lseek(file.number(), 0, SEEK_END);
  if (file.Write(absl::Cord(content)) && file.Sync())
    return length == 0 ? SyncFolder(FolderOf(path)) : absl::OkStatus();
  absl::Status status = CannotWrite(path);
  std::ignore = ftruncate(file.number(), length);
  return status;
}

absl::Status SyncFolder(const std::filesystem::path& path) {
  const Descriptor folder(path, O_RDONLY | O_DIRECTORY);
  return folder.is_open() && folder.Sync() ? absl::OkStatus() : CannotWrite(path);
}

}  // namespace tributary
