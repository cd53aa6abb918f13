#ifndef TRIBUTARY_RUNTIME_JOB_JOB_SPEC_H_
#define TRIBUTARY_RUNTIME_JOB_JOB_SPEC_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/time/time.h"
#include "data/catalog.h"
#include "executors/executable.h"
#include "executors/typed_value.h"
#include "runtime/job/round_result.h"
#include "secure/sharing/ring/ring.h"

namespace tributary {

inline constexpr int kMaxSubrounds = 1'000'000;
inline constexpr int64_t kMaxClients = 10'000'000;

// These apply if the option `wait` is not given. The short wait is for what a job cannot start
// without. The long one is for what has been there before, or what a quorum asks for.
inline constexpr absl::Duration kShortWait = absl::Seconds(60);
inline constexpr absl::Duration kLongWait = absl::Hours(24);

// docs/commands.md describes each of these, under the flag of `trib run` with the same name.
struct JobOptions {
  uint64_t seed = 0;
  int subrounds = 32;
  int64_t rounds = 1;
  std::optional<int64_t> cohort;
  std::optional<int64_t> eval_every;
  std::optional<int64_t> min_clients;
  std::optional<int64_t> clients;
  std::optional<absl::Duration> round_timeout;
  std::optional<absl::Duration> wait;
  bool profile = false;
  bool check_numerics = false;
  std::string maximize;
  std::string minimize;
  std::optional<int64_t> patience;
  int fraction_bits = secret::kDefaultFractionBits;
  std::optional<double> epsilon;
  std::optional<double> delta;
  // This is only for a job in one process.
  bool quick_secure = false;
  std::optional<int64_t> min_sites;
  std::optional<int64_t> buffer;
  std::optional<int64_t> concurrency;
  std::optional<int64_t> max_staleness;
  std::string speeds;

  // Whether a round may go on without some of its sites.
  bool has_quorum() const { return min_clients || min_sites; }
};

// The value of a parameter: tensors, or JSON as docs/commands.md describes it.
class JobArgument {
 public:
  JobArgument() = default;
  // NOLINTBEGIN(google-explicit-constructor): each is only another way to write the value.
  JobArgument(TypedValue value) : given_(std::move(value)) {}
  JobArgument(const Tensor& tensor) : given_(TypedValue(tensor)) {}
  JobArgument(std::string json) : given_(std::move(json)) {}
  JobArgument(const char* json) : given_(std::string(json)) {}
  // NOLINTEND(google-explicit-constructor)

  // Refuses a value that does not have `type`, and names the place in it.
  absl::StatusOr<PlacedValues> As(const ir::Type& type) const;
  // This is the form in which it goes to a server.
  std::string ToJson() const;

 private:
  std::variant<std::string, TypedValue> given_;
};

// What an asynchronous run has logged, for a simulation that repeats it.
struct Replay {
  // The buffer of each round, from round 1 on.
  std::vector<std::vector<Arrival>> buffers;
  // Of the state after the last of them. It is empty if the run did not end there.
  std::string state_sha256;
};

// All that an analyst asks for.
struct JobSpec {
  std::shared_ptr<const Executable> executable;
  // By the name of the parameter.
  std::map<std::string, JobArgument> arguments;
  // Datasets that travel with the job, by index in executable->datasets(). A parameter that is
  // neither here nor among the arguments is the executors' dataset of its name.
  std::map<int, Dataset> uploads;
  // The values of the program's run-time parameters.
  Settings settings;
  JobOptions options;
  // Another run's state.safetensors and clients.safetensors, to start from. Either may be empty.
  absl::Cord initial_state;
  absl::Cord initial_clients;
  // This needs the option `buffer`. It does not travel to a server.
  std::optional<Replay> replay;
};

// The observers of a job. A failure from `result` ends the job. A Session writes to standard error
// in place of a `print` or a `notice` that is empty.
struct JobEvents {
  // This gets each result as a line of JSON, once the job's folder has it. It may be called on
  // another thread than the session's, but for one line at a time.
  std::function<absl::Status(const std::string&)> result;
  // This gets each line that the program prints, and a profile's table. Any thread may call it.
  std::function<void(const std::string&)> print;
  // This is told what the job waits for, or has had to do without.
  std::function<void(const std::string&)> notice;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_JOB_SPEC_H_
