#ifndef TRIBUTARY_RUNTIME_JOB_JOB_H_
#define TRIBUTARY_RUNTIME_JOB_JOB_H_

#include <atomic>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "base/unique_id.h"
#include "runtime/job/job_spec.h"
#include "runtime/schedule/fleet.h"
#include "runtime/store/run_folder.h"

namespace tributary {

// What a job gets from the process that runs it.
struct JobHost {
  // Where each round is committed. The job carries on from a checkpoint that is there. May be null.
  RunFolder* folder = nullptr;
  // Once the first is set the job stops soon, and once the second is, after its round. Either way
  // it is kCancelled. Both may be null.
  const std::atomic<bool>* cancelled = nullptr;
  const std::atomic<bool>* pausing = nullptr;
  // For its tensors in this process. May be null.
  std::shared_ptr<MemoryBudget> memory;
  std::string id = NewUniqueId();
  std::string analyst;
  // For what is revealed to one party, if this machine plays the parties. May be empty.
  std::filesystem::path revealed;
};

// Refuses what is wrong with `spec` whoever runs it.
absl::Status CheckJob(const JobSpec& spec);

// Runs `main` once, or a process up to its last round, on `fleet`.
absl::Status RunJob(const JobSpec& spec, std::unique_ptr<Fleet> fleet, const JobEvents& events,
                    const JobHost& host = {});

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_JOB_H_
