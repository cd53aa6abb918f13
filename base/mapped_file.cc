#include "base/mapped_file.h"

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <system_error>

#include "base/descriptor.h"
#include "base/error.h"

namespace tributary {
namespace {

int64_t ModifiedAt(const struct stat& status) {
  return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

}  // namespace

bool FileVersion::IsOverwritten() const {
  struct stat now{};
  return stat(path.c_str(), &now) == 0 && now.st_ino == inode &&
         ModifiedAt(now) != modified_nanoseconds;
}

absl::StatusOr<MappedBytes> MapFile(const std::filesystem::path& path, int64_t offset,
                                    std::optional<int64_t> length) {
  const auto unreadable = [&path] {
    return Refused("cannot read ", path.string(), ": ", std::generic_category().message(errno));
  };
  const Descriptor file(path, O_RDONLY);
  struct stat status{};
  if (!file.is_open() || fstat(file.number(), &status) != 0) return unreadable();
  const int64_t count = length.value_or(status.st_size - offset);
  if (offset < 0 || count < 0 || count > status.st_size - offset)
    return Refused(path.string(), " is cut short");
  MappedBytes mapped{
      .version = {std::filesystem::absolute(path), status.st_ino, ModifiedAt(status)}};
  if (count == 0) return mapped;
  // The mapping refers to the open file, and so keeps the lock after the descriptor is closed.
  flock(file.number(), LOCK_SH | LOCK_NB);
  const int64_t skipped = offset % sysconf(_SC_PAGESIZE);
  const size_t size = skipped + count;
  void* const start = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.number(), offset - skipped);
  if (start == MAP_FAILED) return unreadable();
  mapped.bytes = {static_cast<const char*>(start) + skipped, static_cast<size_t>(count)};
  mapped.owner = std::shared_ptr<void>(start, [size](void* address) { munmap(address, size); });
  return mapped;
}

}  // namespace tributary
