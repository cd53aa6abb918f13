#ifndef TRIBUTARY_RUNTIME_LAUNCH_H_
#define TRIBUTARY_RUNTIME_LAUNCH_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "data/catalog.h"
#include "runtime/job_spec.h"

// The three ways to run a job. Each returns when it has ended.
namespace tributary {

// Simulates it on `threads` threads of this process.
absl::Status RunInProcess(const JobSpec& spec, const Catalog& catalog, int threads,
                          const JobEvents& events);

struct LocalWorkers {
  std::filesystem::path binary;  // trib-worker
  int count;
  int threads;  // Of each.
  // What `catalog` was made from.
  std::vector<std::string> data_flags;
  std::string partition;
};

// Runs it on a pool of worker processes on loopback, which end with this thread however that ends.
absl::Status RunOnLocalWorkers(const JobSpec& spec, const Catalog& catalog,
                               const LocalWorkers& workers, const JobEvents& events);

// Sends it to the server at `address`, waiting for that to start if need be. The datasets of
// `catalog` that it takes go with it, and the others are the workers'.
absl::Status RunOnServer(JobSpec spec, const Catalog& catalog, const std::string& address,
                         const JobEvents& events);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_LAUNCH_H_
