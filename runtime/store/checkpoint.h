#ifndef TRIBUTARY_RUNTIME_STORE_CHECKPOINT_H_
#define TRIBUTARY_RUNTIME_STORE_CHECKPOINT_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/job/job_spec.h"
#include "runtime/job/privacy_account.h"
#include "runtime/job/round_result.h"
#include "runtime/schedule/roster.h"

namespace tributary {

// A call in which sites have helped to unmask a secure sum. They refuse to do that again for other
// clients, so every later attempt at the call must have these.
struct UnmaskedCall {
  int64_t round;
  Coverage coverage;
  std::vector<int64_t> places;  // In ascending order.
};

// Who has taken part in a job.
struct MembershipSnapshot {
  std::string pool_data;              // A fingerprint.
  std::map<std::string, bool> sites;  // With whether each was there last.
  Places places;                      // Empty if there are no sites.
  // The fingerprint of each site that leaves it to the server to notice a change of its data.
  std::map<std::string, std::string> site_data;
  // The last such call of each entry point.
  std::map<std::string, UnmaskedCall, std::less<>> unmasked;
};

// All that decides a job's bits, apart from the executors' data. The keys are stored, and are
// described in proto/checkpoint.proto.
using JobIdentity = std::map<std::string, std::string>;

JobIdentity IdentityOf(const JobSpec& spec);

// What a job needs beside its state to go on after a round. See proto/checkpoint.proto.
struct Checkpoint {
  static absl::StatusOr<Checkpoint> Decode(std::string_view bytes);
  std::string Encode() const;

  // Refuses a job that is not this one with as many rounds or more, naming the difference.
  absl::Status CheckResumableBy(const JobSpec& spec) const;

  JobIdentity identity;
  int64_t round = 0;
  bool is_final = false;
  std::string state_sha256;
  MembershipSnapshot membership;
  std::optional<BestRound> best;
  std::string best_sha256;
  Spending spent;
  Spending last_step;
  std::string exact_release;
  Coverage coverage;  // Only the result of a main has this.
  std::optional<double> simulated_time;
  std::map<int64_t, std::string> earlier_states;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_STORE_CHECKPOINT_H_
