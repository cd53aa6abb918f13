#include "base/folders.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/error.h"
#include "base/files.h"
#include "base/status_macros.h"

namespace tributary {
namespace {

absl::Status Unusable(const std::filesystem::path& path, int error) {
  return Refused("cannot write to the folder ", path.string(), ": ",
                 std::generic_category().message(error));
}

}  // namespace

absl::Status MakeFolder(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::create_directories(path, error)) return SyncFolder(path / "..");
  return error ? Unusable(path, error.value()) : absl::OkStatus();
}

absl::StatusOr<ClaimedFolder> ClaimedFolder::Claim(const std::filesystem::path& path,
                                                   std::string_view rival) {
  TRIB_RETURN_IF_ERROR(MakeFolder(path));
  // Network file systems lock only files that are open for writing, so not the folder itself.
  ClaimedFolder folder(path, open((path / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (folder.lock_ >= 0 && flock(folder.lock_, LOCK_EX | LOCK_NB) == 0) return folder;
  return errno == EWOULDBLOCK ? Refused(rival, " is using the folder ", path.string())
                              : Unusable(path, errno);
}

ClaimedFolder& ClaimedFolder::operator=(ClaimedFolder&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(lock_, other.lock_);
  return *this;
}

ClaimedFolder::~ClaimedFolder() {
  if (lock_ >= 0) close(lock_);
}

absl::StatusOr<TemporaryFolder> TemporaryFolder::Create() {
  std::error_code error;
  std::string pattern = std::filesystem::temp_directory_path(error) / "tributary-XXXXXX";
  if (error) return Unusable("$TMPDIR", error.value());
  if (mkdtemp(pattern.data()) == nullptr) return Unusable(pattern, errno);
  return TemporaryFolder(pattern);
}

TemporaryFolder& TemporaryFolder::operator=(TemporaryFolder&& other) noexcept {
  std::swap(path_, other.path_);
  return *this;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace tributary
