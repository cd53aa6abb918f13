#ifndef TRIBUTARY_RUNTIME_REMOTE_REMOTE_EXECUTOR_H_
#define TRIBUTARY_RUNTIME_REMOTE_REMOTE_EXECUTOR_H_

#include <memory>

#include "executors/executor.h"

namespace tributary {

class Connection;
class SentBlocks;

// Returns an executor that sends its requests to the worker at the other end, and trusts nothing
// that comes back. It sends the job first, unless the worker is a dealer. `setup` must outlive it.
std::unique_ptr<Executor> MakeRemoteExecutor(const std::shared_ptr<Connection>& connection,
                                             const JobSetup& setup,
                                             std::shared_ptr<SentBlocks> sent);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_REMOTE_REMOTE_EXECUTOR_H_
