#ifndef TRIBUTARY_BASE_FOLDERS_H_
#define TRIBUTARY_BASE_FOLDERS_H_

#include <filesystem>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace tributary {

// A folder that no other process may use while this object lives. The kernel releases the claim
// when the process ends, even if it crashes.
class ClaimedFolder {
 public:
  // Claims the folder, and creates it if it is missing. Refuses a folder that is not writable or is
  // already claimed. `rival` names the likely holder in that message, such as "another server".
  static absl::StatusOr<ClaimedFolder> Claim(const std::filesystem::path& path,
                                             std::string_view rival);

  ClaimedFolder(ClaimedFolder&& other) noexcept
      : path_(std::move(other.path_)), lock_(std::exchange(other.lock_, -1)) {}
  ClaimedFolder& operator=(ClaimedFolder&& other) noexcept;
  ~ClaimedFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  ClaimedFolder(std::filesystem::path path, int lock) : path_(std::move(path)), lock_(lock) {}

  std::filesystem::path path_;
  int lock_;
};

// A new folder that only this user can enter. The destructor removes it.
class TemporaryFolder {
 public:
  static absl::StatusOr<TemporaryFolder> Create();

  TemporaryFolder(TemporaryFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  TemporaryFolder& operator=(TemporaryFolder&& other) noexcept;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  explicit TemporaryFolder(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
};

// Creates the folder and any missing parents, and makes them durable.
absl::Status MakeFolder(const std::filesystem::path& path);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_FOLDERS_H_
