#ifndef TRIBUTARY_EXECUTORS_REMOTE_EXECUTOR_H_
#define TRIBUTARY_EXECUTORS_REMOTE_EXECUTOR_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "executors/executor.h"

namespace grpc {
class Service;
}

namespace tributary {

// A worker that has dialled in, as the server sees it. Thread-safe.
class WorkerConnection {
 public:
  virtual ~WorkerConnection() = default;

  virtual const std::string& name() const = 0;
  virtual bool is_pool() const = 0;
  virtual absl::Time since() const = 0;

  // Sends it a job, and returns the executor that runs the job there. `setup` must outlive that.
  virtual std::unique_ptr<Executor> OpenJob(const JobSetup& setup) = 0;
};

// Takes the calls of workers, and knows which are connected. Thread-safe.
class WorkerRegistry {
 public:
  WorkerRegistry();
  // The server that it was registered with must have stopped.
  ~WorkerRegistry();

  grpc::Service* service();

  // In the order of their names.
  std::vector<std::shared_ptr<WorkerConnection>> workers() const;

 private:
  class Service;

  std::unique_ptr<Service> service_;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_REMOTE_EXECUTOR_H_
