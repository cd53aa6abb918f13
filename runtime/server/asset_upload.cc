#include "runtime/server/asset_upload.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/status_macros.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMaxAssetBytes = kMaxElements * sizeof(double);

absl::StatusOr<int64_t> SizeOf(const v1::AssetInfo& asset) {
  if (!Asset::IsHash(asset.sha256()) || asset.bytes() < Asset::kLeastBytes ||
      asset.bytes() > kMaxAssetBytes)
    return Refused("an asset needs a SHA-256 in lower-case hexadecimal, and its size");
  return static_cast<int64_t>(asset.bytes());
}

}  // namespace

absl::StatusOr<v1::AssetList> FindMissingAssets(const AssetCache& cache,
                                                const v1::AssetList& wanted) {
  v1::AssetList missing;
  int64_t total = 0;
  for (const v1::AssetInfo& asset : wanted.assets()) {
    TRIB_ASSIGN_OR_RETURN(const int64_t bytes, SizeOf(asset));
    total = std::min(total + bytes, INT64_MAX / 2);
    const int64_t received = cache.Received(asset.sha256(), bytes);
    if (received < bytes) (*missing.add_assets() = asset).set_received(received);
  }
  TRIB_RETURN_IF_ERROR(cache.CheckFits(total, "the server"));
  return missing;
}

absl::StatusOr<v1::AssetInfo> ReceiveAsset(const AssetCache& cache,
                                           absl::FunctionRef<bool(v1::AssetUpload&)> read) {
  v1::AssetUpload upload;
  if (!read(upload)) return Refused("no asset was sent");
  v1::AssetInfo asset = upload.asset();
  TRIB_ASSIGN_OR_RETURN(const int64_t bytes, SizeOf(asset));
  TRIB_RETURN_IF_ERROR(cache.CheckFits(bytes, "the server"));
  TRIB_ASSIGN_OR_RETURN(std::optional<AssetCache::Intake> intake,
                        cache.Receive(asset.sha256(), bytes));
  // Another call may have got further, and the cache may have dropped what it had.
  for (uint64_t at = asset.received();
       intake && !intake->is_complete() && std::cmp_less_equal(at, intake->received());) {
    absl::Cord chunk(std::move(*upload.mutable_chunk()));
    const uint64_t known = intake->received() - std::exchange(at, at + chunk.size());
    if (known < chunk.size())
      TRIB_RETURN_IF_ERROR(intake->Append(chunk.Subcord(known, chunk.size())));
    if (!read(upload)) break;
  }
  asset.set_received(cache.Received(asset.sha256(), bytes));
  return asset;
}

absl::Status SupplyAssets(const AssetCache& cache, const Assets& assets) {
  for (const std::shared_ptr<Asset>& asset : assets) {
    if (cache.Supply(*asset)) continue;
    return Refused("the server lacks the program's asset ", asset->sha256(),
                   ", or its copy was damaged", "\nhelp: submit the job again, which sends it");
  }
  return absl::OkStatus();
}

absl::Status KeepAssets(const AssetCache& cache, const Assets& assets, const fs::path& folder) {
  if (assets.empty()) return absl::OkStatus();
  TRIB_RETURN_IF_ERROR(MakeFolder(folder));
  for (const std::shared_ptr<Asset>& asset : Distinct(assets)) {
    const fs::path file = folder / asset->sha256();
    RemoveFile(file);
    std::error_code unlinkable;
    fs::create_hard_link(cache.FileOf(asset->sha256()), file, unlinkable);
    if (unlinkable) TRIB_RETURN_IF_ERROR(WriteFile(file, asset->content()));
  }
  return SyncFolder(folder);
}

}  // namespace tributary
