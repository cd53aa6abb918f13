#include "data/files/byte_source.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/error.h"
#include "base/status_macros.h"
#include "data/files/unpack.h"

namespace tributary {
namespace {

std::string LastError() { return std::generic_category().message(errno); }

// The default is /var/tmp, because /tmp is often held in memory.
std::string ScratchFolder() {
  const char* const chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

absl::Status NoScratch() {
  return Refused("it is too large for memory, and cannot be copied to ", ScratchFolder(), ": ",
                 LastError(), "; TMPDIR names another folder");
}

}  // namespace

absl::StatusOr<std::unique_ptr<ByteSource>> ByteSource::Open(const std::filesystem::path& path) {
  std::error_code ignored;
  if (IsPacked(path) || !std::filesystem::is_regular_file(path, ignored)) {
    TRIB_ASSIGN_OR_RETURN(std::string bytes, ReadBytes(path));
    return std::make_unique<ByteSource>(std::move(bytes));
  }
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return Refused("cannot read ", path.string(), ": ", LastError());
  return std::unique_ptr<ByteSource>(new ByteSource(file, lseek(file, 0, SEEK_END)));
}

absl::StatusOr<std::unique_ptr<ByteSource>> ByteSource::Scratch() {
  std::string name = ScratchFolder() + "/trib-rows-XXXXXX";
  const int file = mkostemp(name.data(), O_CLOEXEC);
  if (file < 0) return NoScratch();
  unlink(name.c_str());
  return std::unique_ptr<ByteSource>(new ByteSource(file, 0));
}

ByteSource::~ByteSource() {
  if (file_ >= 0) close(file_);
}

absl::Status ByteSource::Read(int64_t offset, std::span<char> out) const {
  if (std::ssize(out) > size_ - offset) return Refused("the file is cut short");
  if (file_ < 0) memory_.copy(out.data(), out.size(), offset);
  while (file_ >= 0 && !out.empty()) {
    const ssize_t count = pread(file_, out.data(), out.size(), offset);
    if (count <= 0) return Refused(count == 0 ? "the file has been cut short" : LastError());
    out = out.subspan(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::Status ByteSource::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(file_, bytes.data(), bytes.size(), size_);
    if (count < 0) return NoScratch();
    bytes.remove_prefix(count);
    size_ += count;
  }
  return absl::OkStatus();
}

}  // namespace tributary
