#ifndef TRIBUTARY_RUNTIME_SERVER_JOB_SERVICE_H_
#define TRIBUTARY_RUNTIME_SERVER_JOB_SERVICE_H_

#include <memory>

namespace grpc {
class Service;
}

namespace tributary {

class Gate;
class JobQueue;
class WorkerRegistry;

// The service of proto/jobs.proto. All three must outlive it.
std::unique_ptr<grpc::Service> MakeJobService(Gate& gate, JobQueue& jobs,
                                              const WorkerRegistry& workers);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SERVER_JOB_SERVICE_H_
