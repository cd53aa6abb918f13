#ifndef TRIBUTARY_EXECUTORS_CUDA_DRIVER_KERNEL_CACHE_H_
#define TRIBUTARY_EXECUTORS_CUDA_DRIVER_KERNEL_CACHE_H_

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "executors/cuda/driver/stream.h"

namespace tributary::cuda {

// Compiles kernels with NVRTC, once each. They stay loaded, and a folder keeps them for later
// processes. It is used as its stream is.
class KernelCache {
 public:
  KernelCache(const Stream& stream, int architecture);

  // Returns a function for each source, or null for an empty one. Throws an Error.
  std::vector<Stream::Function> Load(std::span<const std::string_view> sources);

  // Where this user keeps what follows from `key` and from this version of the kernels. The path is
  // empty if the user has no cache folder.
  std::filesystem::path PathOf(std::string_view key) const;

 private:
  std::string Compile(const std::string& source) const;
  std::string ReadOrCompile(const std::string& source) const;

  const Stream& stream_;
  const std::vector<std::string> options_;
  std::filesystem::path folder_;
  std::string version_;
  absl::flat_hash_map<std::string, Stream::Function> loaded_;
};

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_DRIVER_KERNEL_CACHE_H_
