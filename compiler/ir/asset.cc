#include "compiler/ir/asset.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/sha256.h"

namespace tributary {
namespace {

constexpr size_t kHashDigits = 64;

absl::Cord Shared(const Tensor& x) {
  return absl::MakeCordFromExternal(x.bytes(), [x] {});
}

}  // namespace

bool Asset::IsLarge(const Tensor& x) {
  return x.defined() && x.is_dense() && x.dtype() != DType::kString &&
         std::ssize(x.bytes()) >= kLeastBytes;
}

bool Asset::IsHash(std::string_view text) {
  return text.size() == kHashDigits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Asset::Asset(Tensor elements, std::optional<FileVersion> source)
    : spec_(elements.spec()), elements_(std::move(elements)), source_(std::move(source)) {}

Asset::Asset(std::string sha256, TensorSpec spec)
    : spec_(std::move(spec)), sha256_(std::move(sha256)) {
  if (!IsHash(sha256_)) throw Error("malformed", "an asset has no hash");
  if (!spec_.is_static() || spec_.secret || spec_.dtype == DType::kString || bytes() < kLeastBytes)
    throw Error("malformed", "an asset cannot be ", spec_);
}

const std::string& Asset::sha256() const {
  const absl::MutexLock lock(mutex_);
  if (sha256_.empty()) sha256_ = Sha256(Shared(elements_));
  return sha256_;
}

void Asset::SetFile(std::filesystem::path file) {
  const absl::MutexLock lock(mutex_);
  file_ = std::move(file);
}

absl::Status Asset::Load() {
  const absl::MutexLock lock(mutex_);
  if (source_ && source_->IsOverwritten()) {
    return Refused(source_->path.string(), " has been written to while its weights were in use",
                   "\nhelp: load it again; to replace such a file, write another and rename that");
  }
  if (elements_.defined()) return absl::OkStatus();
  const absl::StatusOr<MappedBytes> mapped = MapFile(file_);
  if (!mapped.ok()) {
    return Refused("the program lacks its asset ", sha256_, file_.empty() ? "" : ": ",
                   file_.empty() ? "" : mapped.status().message(),
                   "\nhelp: compiling a program to a file writes the folder '", kFolder,
                   "' beside it; copy that folder here");
  }
  const bool has_bools = spec_.dtype == DType::kBool;
  if (std::ssize(mapped->bytes) == bytes() &&
      (!has_bools || std::ranges::all_of(mapped->bytes, [](uint8_t byte) { return byte <= 1; }))) {
    Tensor elements =
        Tensor::FromMemory(spec_.dtype, spec_.dims, mapped->bytes.data(), mapped->owner);
    if (Sha256(Shared(elements)) == sha256_) {
      elements_ = std::move(elements);
      source_ = mapped->version;
      return absl::OkStatus();
    }
  }
  return Refused(file_.string(), " is damaged: it does not have the hash that is its name");
}

Tensor Asset::elements() const {
  const absl::MutexLock lock(mutex_);
  if (!elements_.defined()) throw Error("stage", "the asset ", sha256_, " has not been loaded");
  return elements_;
}

absl::Cord Asset::content() const { return Shared(elements()); }

Assets Distinct(const Assets& assets) {
  Assets distinct;
  std::set<std::string_view> seen;
  for (const std::shared_ptr<Asset>& asset : assets) {
    if (seen.insert(asset->sha256()).second) distinct.push_back(asset);
  }
  return distinct;
}

int64_t TotalBytes(const Assets& assets) {
  int64_t total = 0;
  for (const std::shared_ptr<Asset>& asset : Distinct(assets))
    total = std::min(total + asset->bytes(), INT64_MAX / 2);
  return total;
}

}  // namespace tributary
