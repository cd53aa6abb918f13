#ifndef TRIBUTARY_RUNTIME_SERVER_ASSET_UPLOAD_H_
#define TRIBUTARY_RUNTIME_SERVER_ASSET_UPLOAD_H_

#include <filesystem>

#include "absl/functional/function_ref.h"
#include "proto/jobs.pb.h"
#include "transport/asset_cache.h"

// The server's side of an analyst's assets. `cache` is always that analyst's own, since anyone who
// could name another's asset by its hash could have a program return it.
namespace tributary {

// These answer FindAssets and PutAsset of proto/jobs.proto. `read` returns false at the end.
absl::StatusOr<v1::AssetList> FindMissingAssets(const AssetCache& cache,
                                                const v1::AssetList& wanted);
absl::StatusOr<v1::AssetInfo> ReceiveAsset(const AssetCache& cache,
                                           absl::FunctionRef<bool(v1::AssetUpload&)> read);

// Loads a job's assets, and refuses the job unless they are all there and whole.
absl::Status SupplyAssets(const AssetCache& cache, const Assets& assets);
// Links them into the job's own folder, where they stay whatever the cache drops.
absl::Status KeepAssets(const AssetCache& cache, const Assets& assets,
                        const std::filesystem::path& folder);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SERVER_ASSET_UPLOAD_H_
