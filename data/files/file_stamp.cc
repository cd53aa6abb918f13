#include "data/files/file_stamp.h"

#include <sys/stat.h>

#include <utility>

#include "base/error.h"

namespace tributary {
namespace {

// The inode is left out, since file systems of object stores do not keep it. A file that takes
// another's place has its own time of writing.
std::array<int64_t, 3> VersionOf(const std::filesystem::path& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return {};
  return {file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
}

}  // namespace

FileStamp::FileStamp(std::filesystem::path path)
    : path_(std::move(path)), version_(VersionOf(path_)) {}

absl::Status FileStamp::Check() const {
  if (VersionOf(path_) == version_) return absl::OkStatus();
  return Refused(path_.string(), " has changed since the job started");
}

}  // namespace tributary
