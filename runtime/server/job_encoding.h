#ifndef TRIBUTARY_RUNTIME_SERVER_JOB_ENCODING_H_
#define TRIBUTARY_RUNTIME_SERVER_JOB_ENCODING_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "proto/jobs.pb.h"
#include "runtime/job/job_spec.h"

namespace tributary {

// A job as it travels to a server, and as that stores it.
struct Submission {
  v1::SubmitRequest request;
  absl::Cord payload;
};

// As in "running".
std::string NameOf(v1::JobInfo::Status status);

Submission EncodeJob(const JobSpec& spec);

// Verifies the program and the uploads, and refuses what is wrong with them.
absl::StatusOr<JobSpec> DecodeJob(const Submission& submission);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SERVER_JOB_ENCODING_H_
