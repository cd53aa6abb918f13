#ifndef TRIBUTARY_SITE_WORKER_H_
#define TRIBUTARY_SITE_WORKER_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "data/catalog.h"
#include "executors/cuda/device.h"
#include "site/policy.h"
#include "transport/asset_cache.h"
#include "transport/uplink.h"

namespace tributary {

struct WorkerOptions {
  Destination server;
  std::string name;
  // One of several workers that hold the same data, rather than a site.
  bool pool = false;
  // It deals for secret sharing, and holds no data.
  bool dealer = false;
  int threads = 1;
  Device device;
  Catalog catalog;
  // A site's policy, which is the default one unless it names a file. A pool, a dealer and an
  // unrestricted site have none.
  std::optional<PolicySource> policy;
  // The folder for a site's state.
  std::optional<std::filesystem::path> state;
  // Values that are revealed to its parties go here, in a folder for each job unless the worker
  // serves just one.
  std::optional<std::filesystem::path> out;
  bool serves_one_job = false;
  // Where it keeps assets, and how many bytes of them. Without a folder it makes a temporary one.
  std::filesystem::path assets;
  int64_t asset_cache = kDefaultAssetCacheBytes;
  int64_t job_memory = INT64_MAX;
  // How long it may take to finish its work once it is told to stop.
  absl::Duration drain = absl::Seconds(20);
};

// Dials the server and runs the subrounds that it sends, and dials again whenever the server is
// not there. A site first reads all of its files, and refuses any fault in them. Returns once
// a stop is requested and it has drained, or if the server turns it away.
absl::Status RunWorker(const WorkerOptions& options, const std::stop_token& stop);

}  // namespace tributary

#endif  // TRIBUTARY_SITE_WORKER_H_
