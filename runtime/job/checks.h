#ifndef TRIBUTARY_RUNTIME_JOB_CHECKS_H_
#define TRIBUTARY_RUNTIME_JOB_CHECKS_H_

#include "absl/status/status.h"
#include "runtime/job/job_spec.h"

// What can be refused about a job before it runs.
namespace tributary {

// Refuses an option that is out of range, or that the program has no use for.
absl::Status CheckOptions(const JobSpec& spec);

// Refuses all that is wrong with `spec` wherever it runs, its options included.
absl::Status CheckJob(const JobSpec& spec);

// Refuses a job whose datasets are not all in `catalog` or among its arguments. On a server this
// does not apply, since a site may still turn up with one.
absl::Status CheckDatasets(const JobSpec& spec, const Catalog& catalog);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_CHECKS_H_
