#ifndef TRIBUTARY_RUNTIME_JOB_PRIVACY_ACCOUNT_H_
#define TRIBUTARY_RUNTIME_JOB_PRIVACY_ACCOUNT_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "runtime/job/job_spec.h"
#include "runtime/job/round_result.h"
#include "secure/privacy/accountant.h"

namespace tributary {

// The noisy sums of a job, or of a part of it.
struct Spending {
  bool empty() const { return of_rows.empty() && of_clients.empty(); }
  void Add(const Spending& more);

  privacy::Composition of_rows;
  privacy::Composition of_clients;
};

// Keeps the results that a job shows within the option `epsilon`.
class PrivacyAccount {
 public:
  // Refuses an epsilon or a delta that is out of range, or that the program has no use for.
  static absl::Status Check(const JobSpec& spec);

  // Returns a warning if rows that go into a private sum also leave without noise. Epsilon does
  // not cover that.
  static std::optional<std::string> FindUncovered(const Program& program);

  explicit PrivacyAccount(const JobOptions& options)
      : limit_(options.epsilon), delta_(options.delta.value_or(privacy::kDefaultDelta)) {}

  const Spending& spent() const { return spent_; }
  void Restore(Spending spent) { spent_ = std::move(spent); }

  bool CanAfford(const Spending& more);
  // Refuses, and counts nothing, if it cannot afford the results of `what`.
  absl::Status Spend(const Spending& more, std::string_view what);

  // There is none until the job has spent something.
  std::optional<PrivacyLoss> Loss();

 private:
  double EpsilonWith(const Spending& more);

  const std::optional<double> limit_;
  const double delta_;
  Spending spent_;
  privacy::RenyiAccountant accountant_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_PRIVACY_ACCOUNT_H_
