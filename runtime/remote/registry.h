#ifndef TRIBUTARY_RUNTIME_REMOTE_REGISTRY_H_
#define TRIBUTARY_RUNTIME_REMOTE_REGISTRY_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "executors/executor.h"

namespace grpc {
class Service;
}

namespace tributary {

class Gate;
class SentBlocks;

struct WorkerInfo {
  std::string name;
  bool is_pool;
  bool has_policy;
  int threads;
  std::vector<std::string> datasets;
  absl::Time since;
  bool is_dealer = false;
  std::string device;  // The kind of its card, or empty for a CPU.
};

// A worker that has dialled in, as the server sees it. Thread-safe.
class WorkerConnection {
 public:
  virtual ~WorkerConnection() = default;

  virtual const WorkerInfo& info() const = 0;
  // It finishes the calls that it is part of, and should get no others.
  virtual bool is_leaving() const = 0;

  // Sends it a job, and returns the executor that runs the job there. `setup` must outlive that.
  // All of a job's executors share `sent`.
  virtual std::unique_ptr<Executor> OpenJob(const JobSetup& setup,
                                            std::shared_ptr<SentBlocks> sent) = 0;
};

// Takes the calls of workers, and knows which are connected. A connection has no thread of its own.
// Thread-safe.
class WorkerRegistry {
 public:
  // `gate` must outlive it.
  explicit WorkerRegistry(Gate& gate);
  // The server that it was registered with must have stopped.
  ~WorkerRegistry();

  grpc::Service* service();

  // Ends every connection, and logs `cause` for each.
  void HangUp(std::string_view cause);

  // Returns the connected workers in the order of their names.
  std::vector<std::shared_ptr<WorkerConnection>> workers() const;

 private:
  class Service;

  std::unique_ptr<Service> service_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_REMOTE_REGISTRY_H_
