#ifndef TRIBUTARY_RUNTIME_FLEET_H_
#define TRIBUTARY_RUNTIME_FLEET_H_

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/thread_pool.h"
#include "data/catalog.h"
#include "executors/executor.h"

namespace tributary {

class WorkerRegistry;

// An executor that has been offered a job.
struct Member {
  std::string name;
  // Its clients are its own. Otherwise it is one of a pool, any of which can run any subround.
  bool is_site = false;
  absl::Time since = absl::InfinitePast();
  std::unique_ptr<Executor> executor;
  // Or why it turned the job down.
  absl::StatusOr<Holdings> holdings = Holdings();
};
using Members = std::vector<std::shared_ptr<const Member>>;

// The executors of one job.
class Fleet {
 public:
  virtual ~Fleet() = default;

  // Those that are there now, in the order of their names, once each has opened the job or turned
  // it down. The same object stands for the same executor. `setup` must outlive the result.
  virtual absl::StatusOr<Members> Current(const JobSetup& setup,
                                          const std::atomic<bool>& cancelled) = 0;

  // Whether waiting could bring more.
  virtual bool can_grow() const = 0;
};

// This process alone, as a pool of one.
std::unique_ptr<Fleet> MakeLocalFleet(Catalog catalog, ThreadPool& pool);

// The workers of a server.
std::unique_ptr<Fleet> MakeWorkerFleet(const WorkerRegistry& registry, bool can_grow);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_FLEET_H_
