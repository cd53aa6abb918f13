#ifndef TRIBUTARY_RUNTIME_JOB_ENCODING_H_
#define TRIBUTARY_RUNTIME_JOB_ENCODING_H_

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "runtime/job_spec.h"

namespace tributary {
namespace v1 {
class JobRequest;
}

// Fills `request`, and returns its payload.
absl::Cord EncodeJob(const JobSpec& spec, v1::JobRequest& request);

// Verifies the program and the uploads, and refuses what is wrong with them.
absl::StatusOr<JobSpec> DecodeJob(const v1::JobRequest& request, absl::Cord payload);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_ENCODING_H_
