#ifndef TRIBUTARY_RUNTIME_JOB_JOB_SPEC_H_
#define TRIBUTARY_RUNTIME_JOB_JOB_SPEC_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/time/time.h"
#include "data/catalog.h"
#include "executors/executable.h"
#include "secure/sharing/ring/ring.h"

namespace tributary {

inline constexpr int kMaxSubrounds = 1'000'000;
inline constexpr int64_t kMaxClients = 10'000'000;

// How long a wait lasts without --wait: for what a job cannot start without, and for what has been
// there or has been asked for with a quorum.
inline constexpr absl::Duration kShortWait = absl::Seconds(60);
inline constexpr absl::Duration kLongWait = absl::Hours(24);

// The flags of `trib run` of the same names.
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
  // Only for a job in one process.
  bool quick_secure = false;
  std::optional<int64_t> min_sites;

  // Whether a round may go on without some of its sites.
  bool has_quorum() const { return min_clients || min_sites; }
};

// All that an analyst asks for.
struct JobSpec {
  std::shared_ptr<const Executable> executable;
  // JSON, by the name of the parameter.
  std::map<std::string, std::string> arguments;
  // Datasets that travel with the job, by index in executable->datasets(). A parameter that is
  // neither here nor among the arguments is the executors' dataset of its name.
  std::map<int, Dataset> uploads;
  // Of the program's run-time parameters.
  Settings settings;
  JobOptions options;
  // Another run's state.safetensors and clients.safetensors, to start from. Either may be empty.
  absl::Cord initial_state;
  absl::Cord initial_clients;
};

// Where a job reports. A failure from `result` ends the job.
struct JobEvents {
  // A line of JSON: the result of main, or the summary of a round. The job's folder has it already.
  std::function<absl::Status(const std::string&)> result;
  // A line that the program printed, or the table of a profile. Called from any thread.
  std::function<void(const std::string&)> print;
  // What the job waits for, or has had to do without.
  std::function<void(const std::string&)> notice;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_JOB_SPEC_H_
