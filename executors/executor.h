#ifndef TRIBUTARY_EXECUTORS_EXECUTOR_H_
#define TRIBUTARY_EXECUTORS_EXECUTOR_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "executors/context.h"
#include "executors/executable.h"
#include "executors/future.h"
#include "secure/privacy/accountant.h"
#include "secure/switchboard.h"

namespace tributary {

// What an executor needs to know of a job.
struct JobSetup {
  std::shared_ptr<const Executable> executable;
  JobContext context;
  // The indices in executable->datasets() that it is to bind to its own data, if it has it.
  std::vector<int> datasets;
  bool wants_fingerprints = false;
  // The id is the same after a restart, and differs from that of every other job.
  std::string id;
  std::string analyst;
};

// The clients that an executor has in one dataset.
struct Holding {
  std::vector<std::string> clients;
  bool clients_are_sites = false;
  // A digest of the names and the rows. It is empty unless the setup wants fingerprints.
  std::string fingerprint;
  // The executor's other datasets that have some of the same rows, by index.
  std::vector<int> overlaps;

  bool operator==(const Holding&) const = default;
};
// By index in executable->datasets().
using Holdings = std::map<int, Holding>;

// One fingerprint for all of an executor's datasets.
inline std::string Fingerprint(const Holdings& holdings) {
  std::string all;
  for (const auto& [dataset, holding] : holdings) all += holding.fingerprint;
  return all;
}

// One stage of one invocation. All the requests of a stage carry the same, except in an
// asynchronous simulation, where each has the round and the values that its client was sent.
struct StageCall {
  Invocation invocation;
  int index = 0;
  // One value for each of up_to_merge's server inputs.
  std::shared_ptr<const std::vector<Value>> sent;
  // Whether the clients are the executor's own, so that their state is on its disk.
  bool is_at_site = false;
};

// One slice of a stage.
struct SubroundRequest {
  StageCall stage;
  // A slice has the same number and the same clients in every stage of an invocation.
  int slice = 0;
  std::vector<Client> clients;
  // A value for each client, by index in up_to_merge's client inputs. The executor has the other
  // inputs: in a dataset, in the clients' state, or kept from an earlier stage.
  std::map<int, std::vector<Value>> supplied;
  // The state of each client, if the stage reads it and is not at a site.
  std::vector<Value> states;
  // What tb.staleness() gives in a simulation. A site ignores it.
  int64_t staleness = 0;
};

// The result of one subround, or of neighbouring ones that have been merged.
struct SubroundResult {
  Value partial;
  // For each variable that the stage releases, a value for each client.
  std::vector<std::vector<Value>> released;
  // The next state of each client, if the stage stores any and is not at a site.
  std::vector<Value> states;
  // The privacy cost of this subround's private sums.
  privacy::Composition spent;
  int subrounds = 1;
  // Whether the subrounds' own partials have been searched for a NaN, and if so the first that held
  // one, counted from 0.
  bool is_searched = false;
  std::optional<int> first_with_nan;
};

// Runs neighbouring slices of a mergeable stage, and merges their results as far as the MergeTree
// of all the stage's slices allows. There may be several only if the stage merges anywhere.
struct RangeRequest {
  std::vector<SubroundRequest> subrounds;
  int slices = 1;  // Of the whole stage.
  // Whether the stage's large sums stay at the executor, until the stage ends.
  bool holds_sums = false;
};

struct RangeResult {
  // One for each node of the tree. Large sums that are held are undefined tensors here.
  std::vector<SubroundResult> parts;
  // Asks for a piece of a part's large sums, if they are held. It has a vector for each span.
  std::function<FuturePtr<Value>(size_t part, size_t piece)> fetch;
};

// Runs one client of an asynchronous round at its site. It is an invocation of its own, which goes
// on beside any others. When the client comes to tb.staleness(), the future counts as computed, and
// the client waits for Executor::Admit.
struct UpdateRequest {
  SubroundRequest subround;
};

// Runs one party of a joint stage. Its subround has exactly one client.
struct PartyRequest {
  SubroundRequest subround;
  SwitchboardPort port;
};

// Deals randomness to the parties of a joint stage.
struct DealRequest {
  int64_t invocation = 0;
  SwitchboardPort port;
};

// Makes the executor a member of a stage's secure sums, for all the clients that it will run.
struct BeginSumRequest {
  StageCall stage;
  std::vector<Client> clients;
  std::string question;  // A serialised SumQuestion.
};

// Asks a member of a stage's secure sums the next question.
struct ContinueSumRequest {
  StageCall stage;
  std::string question;  // A serialised SumQuestion.
};

struct SumReply {
  std::string answer;  // A serialised SumAnswer.
};

// Serves the requests of one job, in this process or on a worker. The dispatcher cannot tell which.
// One thread at a time may use it.
class Executor {
 public:
  virtual ~Executor() = default;

  // Whether it has opened the job or turned it down, and has given a sign of life since the last
  // call of MarkSuspect.
  virtual bool HasAnswered() const { return true; }
  virtual void MarkSuspect() {}
  // Whether it has not answered because its site's steward has yet to approve the job.
  virtual bool AwaitsApproval() const { return false; }
  // Whether it has not answered because the program's assets are still on their way to it.
  virtual bool IsReceivingAssets() const { return false; }
  // How long ago its last message came.
  virtual absl::Duration silence() const { return absl::ZeroDuration(); }

  // How long ago a part of any payload came. Heartbeats do not count.
  virtual absl::Duration stall() const { return silence(); }
  // How many bytes of clients' values it has room for, beside its work.
  virtual int64_t spare_bytes() const { return INT64_MAX; }
  // The shortest time that a message and its answer have taken.
  virtual absl::Duration round_trip() const { return absl::ZeroDuration(); }

  // Returns what it holds, once it has verified the program and read its data. Call it once, after
  // it has answered. The status is kNotFound if it turned down a job for which it has no data.
  virtual absl::StatusOr<Holdings> Open() = 0;

  // How many subrounds it works on at once.
  virtual int threads() const = 0;

  virtual FuturePtr<RangeResult> Start(RangeRequest request) = 0;
  virtual FuturePtr<SubroundResult> Start(UpdateRequest request) = 0;
  virtual FuturePtr<SubroundResult> Start(PartyRequest request) = 0;
  virtual FuturePtr<SumReply> Start(BeginSumRequest request) = 0;
  virtual FuturePtr<SumReply> Start(ContinueSumRequest request) = 0;
  // A dealer deals until End or its next request, so it replies only if it fails.
  virtual std::unique_ptr<AnyFuture> Start(DealRequest request) = 0;

  // Lets the client of an update go on, now that its place in a buffer is certain.
  virtual void Admit(int64_t /*invocation*/, int64_t /*staleness*/) {}

  // Stops what is left of an invocation, and drops the values kept for it.
  virtual void End(int64_t invocation) = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_EXECUTOR_H_
