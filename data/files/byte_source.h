#ifndef TRIBUTARY_DATA_FILES_BYTE_SOURCE_H_
#define TRIBUTARY_DATA_FILES_BYTE_SOURCE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tributary {

// Holds bytes in a file or in memory, which several threads may read at any position. A file is
// read rather than mapped, so that one which is cut short gives an error and not a signal.
class ByteSource {
 public:
  explicit ByteSource(std::string bytes) : memory_(std::move(bytes)), size_(std::ssize(memory_)) {}
  // A file that is packed, or is a pipe, is held in memory.
  static absl::StatusOr<std::unique_ptr<ByteSource>> Open(const std::filesystem::path& path);
  // Creates an empty, nameless file in $TMPDIR or else /var/tmp. It vanishes with this object.
  static absl::StatusOr<std::unique_ptr<ByteSource>> Scratch();
  ByteSource(const ByteSource&) = delete;
  ~ByteSource();

  int64_t size() const { return size_; }
  absl::Status Read(int64_t offset, std::span<char> out) const;
  // Requires that this object came from Scratch().
  absl::Status Append(std::string_view bytes);

 private:
  ByteSource(int file, int64_t size) : file_(file), size_(size) {}

  int file_ = -1;
  std::string memory_;
  int64_t size_;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FILES_BYTE_SOURCE_H_
