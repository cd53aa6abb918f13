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
#include "base/error.h"
#include "executors/context.h"
#include "executors/executable.h"
#include "secure/handshake.h"
#include "secure/privacy/accountant.h"

namespace tributary {

// What an executor needs to know of a job.
struct JobSetup {
  std::shared_ptr<const Executable> executable;
  JobContext context;
  // The indices in executable->datasets() that it is to bind to its own data, if it has it.
  std::vector<int> datasets;
  bool wants_fingerprints = false;
  // The same after a restart, and unlike any other job's.
  std::string id;
  std::string analyst;
};

// The clients that an executor has in one dataset.
struct Holding {
  std::vector<std::string> clients;
  bool clients_are_sites = false;
  std::string fingerprint;  // Of the names and the rows. Empty unless it was asked for.

  bool operator==(const Holding&) const = default;
};
// By index in executable->datasets().
using Holdings = std::map<int, Holding>;

// Of all of them together.
inline std::string Fingerprint(const Holdings& holdings) {
  std::string all;
  for (const auto& [dataset, holding] : holdings) all += holding.fingerprint;
  return all;
}

// What a site's policy adds to a subround. Each function may be empty, and is called from any
// thread.
struct SiteRules {
  // Of an Error that they throw. Its message has nothing of the data.
  static constexpr const char* kCode = "policy";

  // As in secure_sum::Member::Options.
  int64_t min_sites = 0;
  std::function<void(const std::string&)> before_unmasking;
  // As in Safeguards.
  std::function<void(const Client&, const privacy::Mechanism&)> charge;
  std::function<void(const Error&)> excuse;
};

struct SubroundRequest {
  Invocation invocation;
  int stage = 0;
  // The same in every stage of an invocation.
  int slice = 0;
  std::vector<Client> clients;
  // One for each of up_to_merge's server inputs. The subrounds of a stage share it.
  std::shared_ptr<const std::vector<Value>> sent;
  // A value for each client, by index in up_to_merge's client inputs. The executor has the rest:
  // in a dataset, in the clients' state, or kept from an earlier stage.
  std::map<int, std::vector<Value>> supplied;
  // Whether the executor has the clients' state on its own disk.
  bool is_at_site = false;
  // If it has not, and the stage reads it, that of each client.
  std::vector<Value> states;
  // In a joint stage it has one client, or none for the dealer.
  SwitchboardPort port;
  // Unless it is empty, nothing runs: this is a SumQuestion of the stage's secure sums, and the
  // partial is the answer as a string. The first has all the clients that the executor will run.
  std::string question;
  // A worker adds these: whom it computes with, what they must agree on, and its own rules.
  Trust trust;
  Terms terms;
  SiteRules site_rules;
};

struct SubroundResult {
  Value partial;
  // For each variable that the stage releases, a value for each client.
  std::vector<std::vector<Value>> released;
  // The next state of each client, if the stage stores any and is not at a site.
  std::vector<Value> states;
  // By the private sums over its clients' rows.
  privacy::Composition spent;
};

// A subround that has been started. Its executor holds the result until it is asked for.
class Subround {
 public:
  virtual ~Subround() = default;

  // Says that Take comes soon, so the result may travel. May be repeated.
  virtual void Prefetch() {}
  // Whether there is a result, here or still at a worker that has not been lost.
  virtual bool IsComputed() const = 0;
  // Waits up to `limit` for the result, and gives it once only. It is kUnavailable if the executor
  // is lost, or has sent something else than was asked for.
  virtual std::optional<absl::StatusOr<SubroundResult>> Take(absl::Duration limit) = 0;
};

// Runs the subrounds of one job, in this process or on a worker. The scheduler cannot tell which.
// One thread at a time may use it.
class Executor {
 public:
  virtual ~Executor() = default;

  // Whether it has opened the job or turned it down, and has given a sign of life since
  // MarkSuspect.
  virtual bool HasAnswered() const { return true; }
  virtual void MarkSuspect() {}
  virtual absl::Duration silence() const { return absl::ZeroDuration(); }

  // What it holds, once it has verified the program and read its data. Once only, and only if it
  // has answered. It is kNotFound if it turned down a job for which it has no data anyway.
  virtual absl::StatusOr<Holdings> Open() = 0;

  // How many subrounds it works on at once.
  virtual int threads() const = 0;

  virtual std::unique_ptr<Subround> Start(SubroundRequest request) = 0;

  // Stops what is left of an invocation, and drops the values kept for it.
  virtual void End(int64_t invocation) = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_EXECUTOR_H_
