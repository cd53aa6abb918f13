#ifndef TRIBUTARY_RUNTIME_STORE_INITIAL_STATE_H_
#define TRIBUTARY_RUNTIME_STORE_INITIAL_STATE_H_

#include <filesystem>

#include "absl/status/status.h"
#include "runtime/job/job_spec.h"

namespace tributary {

// Makes `spec` start from the state in `path`, which is a run's folder or a safetensors file. It
// changes nothing there, so the folder may be read-only, or its run may still be going on. It
// refuses where the clients' state would be lost without the user having asked for that.
absl::Status ReadInitialState(const std::filesystem::path& path, JobSpec& spec);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_STORE_INITIAL_STATE_H_
