#ifndef TRIBUTARY_TRANSPORT_ASSET_CACHE_H_
#define TRIBUTARY_TRANSPORT_ASSET_CACHE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "base/descriptor.h"
#include "compiler/ir/asset.h"

namespace tributary {

inline constexpr int64_t kDefaultAssetCacheBytes = 50'000'000'000;

// A folder of the assets that a server or a worker has received. To stay within its limit, it drops
// those that were used longest ago, but none that a job has loaded. All its state is in the folder,
// so threads and processes may share one.
class AssetCache {
 public:
  // One asset that is being received. Its bytes so far outlast this object and a crash.
  class Intake {
   public:
    int64_t received() const { return received_; }
    bool is_complete() const { return received_ == bytes_; }
    // With the last bytes, the asset is on the disk and in the cache. Only Supply verifies it.
    absl::Status Append(const absl::Cord& bytes);

   private:
    friend class AssetCache;

    Intake(Descriptor file, std::filesystem::path part, std::filesystem::path whole, int64_t bytes);
    absl::Status FinishIfComplete() const;

    Descriptor file_;
    std::filesystem::path part_;
    std::filesystem::path whole_;
    int64_t bytes_;
    int64_t received_;
  };

  // Caches with different owners share the folder and its limit, but do not see each other's
  // assets.
  AssetCache(std::filesystem::path folder, int64_t limit,
             const std::optional<std::string>& owner = {});

  // Refuses a program's assets if they could never be there together. `holder` is as in "the site".
  absl::Status CheckFits(int64_t bytes, std::string_view holder) const;

  std::filesystem::path FileOf(const std::string& sha256) const {
    return folder_ / (prefix_ + sha256);
  }
  // Returns how many of an asset's bytes are here, and counts that as a use.
  int64_t Received(const std::string& sha256, int64_t bytes) const;
  // Loads `asset` and returns true, if it is here. It removes a file that is damaged.
  bool Supply(Asset& asset) const;

  // Makes room for an asset. Returns nothing if it is here, or if someone else is receiving it.
  // Requires Asset::IsHash(sha256).
  absl::StatusOr<std::optional<Intake>> Receive(const std::string& sha256, int64_t bytes) const;

 private:
  std::filesystem::path PartOf(const std::string& sha256, int64_t bytes) const;
  absl::Status MakeRoom() const;

  std::filesystem::path folder_;
  int64_t limit_;
  std::string prefix_;
};

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_ASSET_CACHE_H_
