#ifndef TRIBUTARY_RUNTIME_JOB_ROUND_RESULT_H_
#define TRIBUTARY_RUNTIME_JOB_ROUND_RESULT_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "executors/typed_value.h"

namespace tributary {

// The sites that a result covers, and those that it is without. Both are empty in a simulation.
struct Coverage {
  std::set<std::string> sites;
  std::set<std::string> absent;
};

// What one entry point returned.
struct EntryResult {
  TypedValue value;
  Coverage coverage;
  // The clients that took part, if `value` has an item for each. A site's are named SITE/CLIENT.
  std::vector<std::string> clients;
};

// The bytes of the tensors that a round moved, without any retry.
struct RoundBytes {
  // What a client would get and send if it were on its own, as means over the cohort.
  struct EachClient {
    int64_t down = 0;
    int64_t up = 0;
  };

  // Between the server and the subrounds.
  int64_t to_clients = 0;
  int64_t from_clients = 0;
  // Only a round that release 1.0 ran lacks this.
  std::optional<EachClient> each_client;
  // From party to party, through the server.
  int64_t relayed = 0;
};

// The guarantee of differential privacy that holds for all of a job's results so far.
struct PrivacyLoss {
  double epsilon;
  double delta;
};

// The round with the best value so far of the metric that a job maximises or minimises.
struct BestRound {
  int64_t round;
  double value;
};

// An update that an asynchronous round has taken.
struct Arrival {
  std::string client;  // A site's is named SITE/CLIENT.
  int64_t place = 0;   // In the roster.
  int64_t round = 0;   // The one in which the client was sent its state.
  int64_t staleness = 0;
};

// What a step of a session gives.
struct RoundResult {
  // This counts from 1. It is 0 for a main, and for a process that is asked for no rounds.
  int64_t round = 0;

  // At most one of the first two is set. `step` has the metrics, and the session has the state.
  std::optional<EntryResult> main;
  std::optional<EntryResult> step;
  std::optional<EntryResult> evaluation;

  // These three describe the call of main or step.
  absl::Duration elapsed;
  int64_t clients = 0;
  RoundBytes bytes;
  // The buffer of an asynchronous round, in the order of arrival.
  std::vector<Arrival> arrivals;
  // The time since the run began, if the simulation has a virtual clock.
  std::optional<double> simulated_time;

  std::optional<PrivacyLoss> privacy;
  // If rows that go into a private sum also leave without noise, this is the place in the program,
  // as FILE:LINE:COLUMN. There is then no `privacy`.
  std::string released_without_noise;
  std::optional<BestRound> best;
  // Whether a stopping rule ended the job before the round that was asked for.
  bool stopped_early = false;
  // The SHA-256 of the state as a safetensors file. Only the last round of a process has it.
  std::string state_sha256;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_ROUND_RESULT_H_
