#ifndef TRIBUTARY_RUNTIME_SERVER_LAUNCH_H_
#define TRIBUTARY_RUNTIME_SERVER_LAUNCH_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "data/catalog.h"
#include "runtime/job/job.h"

// The two ways to run a job on this machine. Each returns when it has ended. For a server, see
// runtime/job_client.h.
namespace tributary {

// Simulates it on `threads` threads of this process.
absl::Status RunInProcess(const JobSpec& spec, const Catalog& catalog, int threads,
                          const JobEvents& events, const JobHost& host = {});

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
                               const LocalWorkers& workers, const JobEvents& events,
                               const JobHost& host = {});

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SERVER_LAUNCH_H_
