#ifndef TRIBUTARY_RUNTIME_SESSION_H_
#define TRIBUTARY_RUNTIME_SESSION_H_

#include <atomic>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "base/unique_id.h"
#include "executors/cuda/device.h"
#include "runtime/job/job_spec.h"
#include "runtime/job/round_result.h"

namespace tributary {

class Fleet;
class MemoryBudget;
class RunFolder;

// What a session gets from the process that runs it. Each pointer may be null, and must otherwise
// outlive the session.
struct SessionHost {
  // Each round is committed here. The session carries on from a checkpoint that it finds.
  RunFolder* folder = nullptr;
  // Once this is set, the current step soon ends with kCancelled.
  const std::atomic<bool>* cancelled = nullptr;
  // Once this is set, the current round is finished, and the next step ends with kCancelled.
  const std::atomic<bool>* pausing = nullptr;
  // The limit on the job's tensors in this process.
  std::shared_ptr<MemoryBudget> memory;
  // Sites record these two in their audit logs.
  std::string id = NewUniqueId();
  std::string analyst;
  // If this machine plays the parties, what is revealed to one of them goes into this folder.
  std::filesystem::path revealed;
  // Only a simulation may have a card. Workers have their own.
  Device device;
};

// Runs one job, a round at a time. A simulation, a pool of workers and a server differ only in the
// fleet that they give it, so they compute the same bits. One thread at a time may use a session.
class Session {
 public:
  // Simulates the clients of `data` on threads of this process.
  static absl::StatusOr<std::unique_ptr<Session>> Simulate(JobSpec spec, Catalog data = {},
                                                           int threads = AllowedCores(),
                                                           JobEvents events = {},
                                                           SessionHost host = {});
  // Runs the clients on `fleet`.
  static absl::StatusOr<std::unique_ptr<Session>> Create(JobSpec spec, std::unique_ptr<Fleet> fleet,
                                                         JobEvents events = {},
                                                         SessionHost host = {});

  virtual ~Session() = default;

  // Whether the last round has run, a stopping rule has ended the job, or a step has failed. A
  // session that resumes a finished run is done from the start.
  virtual bool is_done() const = 0;

  // Runs main, or the next round of a process. The first step of a process also runs initialize.
  // The folder has the result before anyone sees it. It is refused once the session is done.
  virtual absl::StatusOr<RoundResult> Step() = 0;

  // The state of a process after its last step, without the parts that clients keep. It is an empty
  // struct for a main, and before the first step unless the session resumed a run.
  virtual TypedValue state() const = 0;

  // Steps until the session is done, or has taken that many steps. It writes a round to the folder
  // while the next one runs, where that is safe, so the observer of results may be called on
  // another thread. The folder has every result when it returns.
  virtual absl::Status RunFor(int64_t steps) = 0;
  absl::Status Run() { return RunFor(INT64_MAX); }
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SESSION_H_
