#ifndef TRIBUTARY_RUNTIME_SERVER_H_
#define TRIBUTARY_RUNTIME_SERVER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace tributary {

class WorkerRegistry;

// One port that workers dial and that analysts send jobs to. Jobs share the workers.
class Server {
 public:
  struct Options {
    std::string address;  // HOST:PORT, where port 0 is any that is free.
    // Without this it serves workers only, for a job that its own process runs.
    bool takes_jobs = true;
  };

  static absl::StatusOr<std::unique_ptr<Server>> Start(const Options& options);
  // Cancels its jobs and drops its workers.
  ~Server();

  // With the port that it has.
  const std::string& address() const;
  const WorkerRegistry& workers() const;

 private:
  struct State;

  Server();

  std::unique_ptr<State> state_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SERVER_H_
