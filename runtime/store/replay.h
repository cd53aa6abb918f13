#ifndef TRIBUTARY_RUNTIME_STORE_REPLAY_H_
#define TRIBUTARY_RUNTIME_STORE_REPLAY_H_

#include <filesystem>

#include "absl/status/status.h"
#include "runtime/job/job_spec.h"

namespace tributary {

// Makes `spec` repeat the asynchronous run in `folder`. Its buffer is that run's unless it has one,
// and so is its number of rounds unless it `has_rounds`.
absl::Status ReadReplay(const std::filesystem::path& folder, bool has_rounds, JobSpec& spec);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_STORE_REPLAY_H_
