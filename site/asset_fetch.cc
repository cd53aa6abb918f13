#include "site/asset_fetch.h"

#include <algorithm>
#include <utility>

#include "base/byte_count.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "transport/messages.h"

namespace tributary {
namespace {

// The bytes that are asked for ahead. It bounds the memory that a slow disk can make a job take.
constexpr int64_t kWindowBytes = 16 * kAssetPartBytes;
constexpr absl::Duration kPoll = absl::Milliseconds(20);

absl::Status Closed() { return absl::CancelledError("the job was closed"); }

class Fetch {
 public:
  Fetch(const AssetCache& cache, const AssetSource& source, const Log& log)
      : cache_(cache), source_(source), log_(log) {}

  int64_t received() const { return received_; }

  // Returns whether the asset is loaded. If it is not, a later attempt may do better.
  absl::StatusOr<bool> Attempt(Asset& asset) {
    if (cache_.Supply(asset)) return true;
    auto intake = cache_.Receive(asset.sha256(), asset.bytes());
    if (!intake.ok()) return Withheld(intake.status());
    if (!*intake) return false;
    const bool is_resumed = (*intake)->received() > 0;
    if (is_resumed)
      log_.Info("resuming the asset ", asset.sha256(), " at byte ", (*intake)->received());
    TRIB_RETURN_IF_ERROR(Download(asset, **intake));
    const bool is_whole = cache_.Supply(asset);
    // A crash may have damaged the part that was there before.
    if (is_whole || is_resumed) return is_whole;
    return Refused("the asset ", asset.sha256(), " came from the server with another hash");
  }

 private:
  absl::Status Download(const Asset& asset, AssetCache::Intake& intake) {
    for (int64_t asked = intake.received(); !intake.is_complete();) {
      for (; asked < std::min(asset.bytes(), intake.received() + kWindowBytes);
           asked += kAssetPartBytes)
        source_.ask(asset.sha256(), asked);
      const std::optional<absl::Cord> part = source_.take();
      if (!part) return Closed();
      const int64_t expected = std::min(kAssetPartBytes, asset.bytes() - intake.received());
      if (std::cmp_not_equal(part->size(), expected))
        return Failed("the server did not send the asset ", asset.sha256());
      TRIB_RETURN_IF_ERROR(Withheld(intake.Append(*part)));
      received_ += expected;
    }
    return absl::OkStatus();
  }

  absl::Status Withheld(const absl::Status& status) const {
    if (status.ok() || absl::IsResourceExhausted(status)) return status;
    log_.Warning(status.message());
    return Failed("the worker cannot store the program's assets; the details are in its own log");
  }

  const AssetCache& cache_;
  const AssetSource& source_;
  const Log& log_;
  int64_t received_ = 0;
};

}  // namespace

absl::Status FetchAssets(const Assets& assets, const AssetCache& cache, const AssetSource& source,
                         const Log& log) {
  TRIB_RETURN_IF_ERROR(cache.CheckFits(TotalBytes(assets), "this worker"));
  Assets lacking = assets;
  // Those that are there are loaded first, so that none of them is dropped to make room.
  std::erase_if(lacking, [&cache](const auto& asset) { return cache.Supply(*asset); });
  Fetch fetch(cache, source, log);
  while (!lacking.empty()) {
    for (const std::shared_ptr<Asset>& asset : std::exchange(lacking, {})) {
      TRIB_ASSIGN_OR_RETURN(const bool is_loaded, fetch.Attempt(*asset));
      if (!is_loaded) lacking.push_back(asset);
    }
    if (!lacking.empty() && !source.pause(kPoll)) return Closed();
  }
  if (fetch.received() > 0) log.Info("received ", FormatBytes(fetch.received()), " of assets");
  return absl::OkStatus();
}

}  // namespace tributary
