#ifndef TRIBUTARY_LAUNCH_WORKER_COMMAND_H_
#define TRIBUTARY_LAUNCH_WORKER_COMMAND_H_

#include <filesystem>
#include <string>
#include <vector>

#include "executors/cuda/device.h"
#include "runtime/server/local_workers.h"

namespace tributary {

// What all workers of a pool on this machine are told.
struct LocalPool {
  std::filesystem::path program;  // trib-worker
  int threads;
  std::filesystem::path shared_data;
  // Empty if what is revealed to one party is not kept.
  std::filesystem::path revealed;
  std::vector<DeviceOptions> devices;  // One for each worker.
};

// Returns the command that starts `worker`. Outside cmd/, only this knows a command's flags.
std::vector<std::string> CommandOf(const LocalWorker& worker, const LocalPool& pool);

}  // namespace tributary

#endif  // TRIBUTARY_LAUNCH_WORKER_COMMAND_H_
