#ifndef TRIBUTARY_RUNTIME_REMOTE_REMOTE_EXECUTOR_H_
#define TRIBUTARY_RUNTIME_REMOTE_REMOTE_EXECUTOR_H_

#include <memory>

#include "executors/executor.h"

namespace tributary {

class Connection;

// Sends the job to the worker at the other end, and runs its subrounds there. It trusts nothing
// that comes back. `setup` must outlive it.
std::unique_ptr<Executor> MakeRemoteExecutor(const std::shared_ptr<Connection>& connection,
                                             const JobSetup& setup);

// The same for a worker that deals, and is told nothing of the job.
std::unique_ptr<Executor> MakeRemoteDealer(const std::shared_ptr<Connection>& connection,
                                           const JobSetup& setup);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_REMOTE_REMOTE_EXECUTOR_H_
