#ifndef TRIBUTARY_RUNTIME_REMOTE_WORKER_FLEET_H_
#define TRIBUTARY_RUNTIME_REMOTE_WORKER_FLEET_H_

#include <memory>

#include "runtime/schedule/fleet.h"

namespace tributary {

class WorkerRegistry;

// Returns the fleet of the workers that are connected to a server. `registry` must outlive it.
// `can_grow` says whether more workers may still connect.
std::unique_ptr<Fleet> MakeWorkerFleet(const WorkerRegistry& registry, bool can_grow);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_REMOTE_WORKER_FLEET_H_
