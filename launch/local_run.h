#ifndef TRIBUTARY_LAUNCH_LOCAL_RUN_H_
#define TRIBUTARY_LAUNCH_LOCAL_RUN_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "launch/run_output.h"
#include "runtime/session.h"

namespace tributary {

// docs/commands.md describes these, under the flags of `trib run` with the same names.
struct LocalOptions {
  std::optional<int> threads;
  std::optional<int> workers;
  // The trib-worker that `workers` starts.
  std::filesystem::path worker_program;
  DeviceOptions device;
};

// A job on this machine, with its folder if it has one. Use it on one thread, which its workers do
// not outlive.
class LocalRun {
 public:
  // Claims the folder.
  static absl::StatusOr<std::unique_ptr<LocalRun>> Open(JobSpec spec, const OutputOptions& output,
                                                        RunOrigin origin);

  // The last round that the folder has, if it has any.
  std::optional<int64_t> committed_round() const;
  // The line of that round. Requires a folder.
  absl::StatusOr<std::string> LastLine() const { return output_->folder().LastLine(); }

  // Starts the workers and the session. `cancelled` must outlive the run.
  absl::Status Start(const Catalog& catalog, const LocalOptions& options, JobEvents events,
                     const std::atomic<bool>& cancelled);
  // Requires a successful Start, and no Close.
  Session& session() const { return *session_; }

  // Ends the workers and completes the folder, once Start or a step has given `outcome`. Returns
  // that, or else its own failure.
  absl::Status Close(absl::Status outcome);

 private:
  LocalRun(JobSpec spec, RunOrigin origin) : spec_(std::move(spec)), origin_(std::move(origin)) {}

  absl::StatusOr<std::unique_ptr<Fleet>> StartWorkers(const Catalog& catalog,
                                                      const LocalOptions& options,
                                                      const SessionHost& host);

  const JobSpec spec_;
  const RunOrigin origin_;
  std::optional<RunOutput> output_;
  std::unique_ptr<Session> session_;
};

}  // namespace tributary

#endif  // TRIBUTARY_LAUNCH_LOCAL_RUN_H_
