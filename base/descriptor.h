#ifndef TRIBUTARY_BASE_DESCRIPTOR_H_
#define TRIBUTARY_BASE_DESCRIPTOR_H_

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "absl/strings/cord.h"

namespace tributary {

// An open file. Where a method fails, errno says why.
class Descriptor {
 public:
  Descriptor(const std::filesystem::path& path, int flags, mode_t mode = 0666)
      : number_(open(path.c_str(), flags | O_CLOEXEC, mode)) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

  bool Write(const absl::Cord& content) const {
    for (std::string_view chunk : content.Chunks()) {
      while (!chunk.empty()) {
        const ssize_t count = write(number_, chunk.data(), chunk.size());
        if (count < 0) return false;
        chunk.remove_prefix(count);
      }
    }
    return true;
  }

  // Devices, pipes and some file systems' folders have nothing to flush.
  bool Sync() const { return fsync(number_) == 0 || errno == EINVAL; }

 private:
  int number_;
};

}  // namespace tributary

#endif  // TRIBUTARY_BASE_DESCRIPTOR_H_
