#ifndef TRIBUTARY_RUNTIME_REHEARSAL_H_
#define TRIBUTARY_RUNTIME_REHEARSAL_H_

#include <functional>

#include "absl/status/status.h"
#include "data/catalog.h"
#include "runtime/job/job_spec.h"
#include "site/audit_log.h"
#include "site/policy.h"

namespace tributary {

// A site that exists only in this process, for its steward to try a program on.
struct RehearsedSite {
  Catalog data;
  PolicySource policy;
  int threads = 1;
  // This gets all that would leave. Calls come from any thread, but one at a time.
  std::function<void(const AuditedRelease&)> on_release;
};

// Runs a job on this site alone, through the code of a real worker and its guard, and returns the
// site's refusal if there is one. The job counts as approved, secure sums go without their masks,
// and nothing is stored or charged. A program with secrets cannot run without the other parties,
// so the site only opens it.
absl::Status Rehearse(JobSpec spec, const RehearsedSite& site, JobEvents events);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_REHEARSAL_H_
