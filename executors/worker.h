#ifndef TRIBUTARY_EXECUTORS_WORKER_H_
#define TRIBUTARY_EXECUTORS_WORKER_H_

#include <string>

#include "absl/status/status.h"
#include "data/catalog.h"

namespace tributary {

struct WorkerOptions {
  std::string server;  // HOST:PORT
  std::string name;
  // One of several workers that hold the same data, rather than a site.
  bool pool = false;
  int threads = 1;
  Catalog catalog;
};

// Dials the server and runs the subrounds that it sends, and dials again whenever the server is
// not there. Returns only if the server turns this worker away.
absl::Status RunWorker(const WorkerOptions& options);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_WORKER_H_
