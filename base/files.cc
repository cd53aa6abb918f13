#include "base/files.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/error.h"

namespace tributary {
namespace {

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

std::string LastError() { return std::generic_category().message(errno); }

bool WriteAll(const absl::Cord& content, std::FILE* file) {
  for (const std::string_view chunk : content.Chunks()) {
    if (std::fwrite(chunk.data(), 1, chunk.size(), file) != chunk.size()) return false;
  }
  return std::fflush(file) == 0;
}

// A name beside `path` that no other thread or process is writing.
std::string TemporaryName(const std::filesystem::path& path) {
  static std::atomic<uint64_t> count = 0;
  return absl::StrCat(path.string(), ".", getpid(), ".", count++);
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) return Refused("cannot read ", path.string(), ": ", LastError());
  std::string content;
  std::array<char, 1 << 16> buffer;
  while (const size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get())) {
    content.append(buffer.data(), count);
    if (content.size() > max_bytes) {
      return Refused(path.string(), " is longer than the limit of ", max_bytes, " bytes");
    }
  }
  if (std::ferror(file.get())) return Refused("cannot read ", path.string(), ": ", LastError());
  return content;
}

absl::Status ReplaceFile(const std::filesystem::path& path, const absl::Cord& content) {
  // Renaming would replace a device such as /dev/null instead of writing to it.
  std::error_code ignored;
  const bool in_place = std::filesystem::is_other(path, ignored);
  // It would also replace a link, such as /dev/stdout, instead of the file that the link names.
  std::filesystem::path target = std::filesystem::canonical(path, ignored);
  if (target.empty()) target = path;
  const std::string written = in_place ? path.string() : TemporaryName(target);
  const File file(std::fopen(written.c_str(), "wbe"));
  if (file && WriteAll(content, file.get()) &&
      (in_place ||
       (fsync(fileno(file.get())) == 0 && std::rename(written.c_str(), target.c_str()) == 0))) {
    return absl::OkStatus();
  }
  absl::Status status = Failed("cannot write ", path.string(), ": ", LastError());
  if (!in_place) std::remove(written.c_str());
  return status;
}

}  // namespace tributary
