#ifndef TRIBUTARY_SITE_ASSET_FETCH_H_
#define TRIBUTARY_SITE_ASSET_FETCH_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "base/log.h"
#include "transport/asset_cache.h"

namespace tributary {

// How a worker gets the parts of assets from its server.
struct AssetSource {
  absl::FunctionRef<void(const std::string& sha256, int64_t offset)> ask;
  // Waits for the answer to the earliest open question. Returns nothing if the job is closed.
  absl::FunctionRef<std::optional<absl::Cord>()> take;
  // Waits for at most that long. Returns false if the job is closed.
  absl::FunctionRef<bool(absl::Duration)> pause;
};

// Loads `assets` from the cache, into which it first fetches what that lacks. The status is fit to
// send to the server.
absl::Status FetchAssets(const Assets& assets, const AssetCache& cache, const AssetSource& source,
                         const Log& log);

}  // namespace tributary

#endif  // TRIBUTARY_SITE_ASSET_FETCH_H_
