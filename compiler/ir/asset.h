#ifndef TRIBUTARY_COMPILER_IR_ASSET_H_
#define TRIBUTARY_COMPILER_IR_ASSET_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/synchronization/mutex.h"
#include "base/mapped_file.h"
#include "tensor/tensor.h"

namespace tributary {

// A large constant, of which a program holds only the type and a hash. Its file has the elements,
// row-major and little-endian, and nothing else. Thread-safe.
class Asset {
 public:
  // No smaller constant becomes an asset, and none does unless all such constants of a program have
  // more than kMostInlineBytes together.
  static constexpr int64_t kLeastBytes = 64 << 10;
  static constexpr int64_t kMostInlineBytes = 4 << 20;
  // The folder of assets beside a compiled program, and in the state of a server or a site.
  static constexpr const char* kFolder = "assets";

  // Whether `x` is dense, has no strings and has kLeastBytes.
  static bool IsLarge(const Tensor& x);
  static bool IsHash(std::string_view text);

  // `source` is the file that the elements are mapped from, if there is one.
  explicit Asset(Tensor elements, std::optional<FileVersion> source = {});
  // An asset whose elements are yet to be loaded. Throws unless it has such a hash and type.
  Asset(std::string sha256, TensorSpec spec);

  const TensorSpec& spec() const { return spec_; }
  int64_t bytes() const { return spec_.size() * static_cast<int64_t>(Width(spec_.dtype)); }
  // The hash of the elements, which is computed on first use.
  const std::string& sha256() const;

  // Tells Load where the elements are.
  void SetFile(std::filesystem::path file);
  // Maps the file and verifies it, unless the elements are there already. Refuses a file that is
  // missing or damaged, and elements whose file has been written to since they were mapped.
  absl::Status Load();

  // Both throw an Error unless the elements are there.
  Tensor elements() const;
  absl::Cord content() const;

 private:
  const TensorSpec spec_;
  mutable absl::Mutex mutex_;
  mutable std::string sha256_ ABSL_GUARDED_BY(mutex_);
  Tensor elements_ ABSL_GUARDED_BY(mutex_);
  std::filesystem::path file_ ABSL_GUARDED_BY(mutex_);
  std::optional<FileVersion> source_ ABSL_GUARDED_BY(mutex_);
};

using Assets = std::vector<std::shared_ptr<Asset>>;

// Returns one of `assets` for each hash, in their order.
Assets Distinct(const Assets& assets);
// Each hash counts once.
int64_t TotalBytes(const Assets& assets);

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_IR_ASSET_H_
