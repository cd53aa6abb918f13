#ifndef TRIBUTARY_RUNTIME_SERVER_LOCAL_WORKERS_H_
#define TRIBUTARY_RUNTIME_SERVER_LOCAL_WORKERS_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/schedule/fleet.h"

namespace tributary {

// What one worker process on this machine must be told.
struct LocalWorker {
  // The address to dial. Only this user can reach it, so it needs no certificate.
  std::string server;
  // A folder in which the workers share the program's assets.
  std::filesystem::path assets;
  // A member of the pool takes this name. The dealer has none.
  std::optional<std::string> name;
  // Its place in the pool, from zero.
  int index = 0;
};

// Returns the program and the arguments that start such a worker.
using WorkerCommand = std::function<std::vector<std::string>(const LocalWorker&)>;

// Starts a pool of `count` worker processes on this machine, and a dealer if asked. They end with
// the fleet, or with the calling thread, however that ends.
absl::StatusOr<std::unique_ptr<Fleet>> StartLocalWorkers(int count, bool has_dealer,
                                                         const WorkerCommand& command);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SERVER_LOCAL_WORKERS_H_
