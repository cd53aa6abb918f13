#ifndef TRIBUTARY_SITE_SERVER_CONNECTION_H_
#define TRIBUTARY_SITE_SERVER_CONNECTION_H_

#include <memory>
#include <stop_token>
#include <vector>

#include "absl/status/status.h"
#include "site/worker_job.h"
#include "transport/uplink.h"

namespace tributary {

using WorkerJobs = std::vector<std::unique_ptr<WorkerJob>>;

struct ConnectionEnd {
  absl::Status cause;
  bool was_welcomed = false;
};

// Is the worker's end of one connection to the server, until that ends. On `stop`, it
// drains. Jobs that are closed go to `ending`, so that no one waits for their last kernel.
ConnectionEnd ServeConnection(const Uplink& uplink, Workplace& workplace, WorkerJobs& ending,
                              const std::stop_token& stop);

// Sets the metric that says so.
void NoteConnected(bool is_connected);

}  // namespace tributary

#endif  // TRIBUTARY_SITE_SERVER_CONNECTION_H_
