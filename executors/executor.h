#ifndef TRIBUTARY_EXECUTORS_EXECUTOR_H_
#define TRIBUTARY_EXECUTORS_EXECUTOR_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "executors/context.h"
#include "executors/executable.h"

namespace tributary {

// What an executor needs to know of a job.
struct JobSetup {
  std::shared_ptr<const Executable> executable;
  JobContext context;
  // The indices in executable->datasets() that it is to bind to its own data, if it has it.
  std::vector<int> datasets;
  bool wants_fingerprints = false;
};

// The clients that an executor has in one dataset.
struct Holding {
  std::vector<std::string> clients;
  bool clients_are_sites = false;
  std::string fingerprint;  // Of the rows. Empty unless it was asked for.

  bool operator==(const Holding&) const = default;
};
// By index in executable->datasets().
using Holdings = std::map<int, Holding>;

struct SubroundRequest {
  Invocation invocation;
  int stage = 0;
  // The same in every stage of an invocation, and so on the same executor.
  int slice = 0;
  std::vector<Client> clients;
  // One for each of up_to_merge's server inputs. The subrounds of a stage share it.
  std::shared_ptr<const std::vector<Value>> sent;
  // A value for each client, by index in up_to_merge's client inputs. The executor has the rest:
  // in a dataset, or kept from an earlier stage.
  std::map<int, std::vector<Value>> supplied;
};

struct SubroundResult {
  Value partial;
  // For each variable that the stage releases, a value for each client.
  std::vector<std::vector<Value>> released;
};

// A subround that has been started. Its executor holds the result until it is asked for.
class Subround {
 public:
  virtual ~Subround() = default;

  // Says that Take comes soon, so the result may travel. May be repeated.
  virtual void Prefetch() {}
  // Waits for the result, or for `cancelled`. Once only. It is kUnavailable if the executor is
  // lost.
  virtual absl::StatusOr<SubroundResult> Take(const std::atomic<bool>& cancelled) = 0;
};

// Runs the subrounds of one job, in this process or on a worker. The scheduler cannot tell which.
// One thread at a time may use it.
class Executor {
 public:
  virtual ~Executor() = default;

  // Whether Open would not wait for another process.
  virtual bool HasAnswered() const { return true; }
  // Waits until it has verified the program and read its data.
  virtual absl::StatusOr<Holdings> Open(const std::atomic<bool>& cancelled) = 0;

  // How many subrounds it works on at once.
  virtual int threads() const = 0;

  virtual std::unique_ptr<Subround> Start(SubroundRequest request) = 0;

  // Stops what is left of an invocation, and drops the values kept for it.
  virtual void End(int64_t invocation) = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_EXECUTOR_H_
