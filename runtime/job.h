#ifndef TRIBUTARY_RUNTIME_JOB_H_
#define TRIBUTARY_RUNTIME_JOB_H_

#include <atomic>
#include <memory>

#include "absl/status/status.h"
#include "runtime/fleet.h"
#include "runtime/job_spec.h"

namespace tributary {

// Runs `main` once, or a process for its rounds, on `fleet`. A call that loses a worker starts
// again, a few times at most, on the workers that are left; it computes the same bits if they hold
// the same clients. What is wrong with `spec` is refused before anything runs.
absl::Status RunJob(const JobSpec& spec, std::unique_ptr<Fleet> fleet, const JobEvents& events,
                    const std::atomic<bool>& cancelled);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_H_
