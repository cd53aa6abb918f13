#ifndef TRIBUTARY_RUNTIME_JOB_PRIVACY_ACCOUNT_H_
#define TRIBUTARY_RUNTIME_JOB_PRIVACY_ACCOUNT_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "runtime/job/exact_release.h"
#include "runtime/job/job_spec.h"
#include "runtime/job/round_result.h"
#include "secure/privacy/accountant.h"
#include "secure/privacy/loss_distribution.h"

namespace tributary {

// The noisy sums of a job, or of a part of it.
struct Spending {
  bool empty() const { return of_rows.empty() && of_clients.empty(); }
  void Add(const Spending& more);

  privacy::Composition of_rows;
  privacy::Composition of_clients;
};

// Gives a job's epsilon where one holds, and keeps the results that the job shows within the option
// `epsilon`.
class PrivacyAccount {
 public:
  // Refuses an epsilon or a delta that is out of range, or that the program has no use for. It also
  // refuses an epsilon that the program could not keep on any data.
  static absl::Status Check(const JobSpec& spec);

  // Both must outlive it.
  PrivacyAccount(const JobSpec& spec, const JobEvents& events);

  const Spending& spent() const { return spent_; }
  // The place where protected rows also leave without noise. It is empty if none is known.
  const std::string& exact_release() const { return exact_release_; }
  void Restore(Spending spent, std::string exact_release);

  // Looks for protected rows that also leave without noise, given the datasets that are known to
  // share rows. If there are any, it refuses a job with the option `epsilon`, and tells any other
  // job that it gets no epsilon. Call it before each call of an entry point.
  absl::Status Review(const Overlaps& overlaps);

  bool CanAfford(const Spending& more);
  // Refuses, and counts nothing, if it cannot afford the results of `what`.
  absl::Status Spend(const Spending& more, std::string_view what);

  // There is none until the job has spent something, and none once there is an exact release.
  std::optional<PrivacyLoss> Loss();

 private:
  double EpsilonWith(const Spending& more);

  const Executable& executable_;
  const JobEvents& events_;
  const std::optional<double> limit_;
  const double delta_;
  Spending spent_;
  std::string exact_release_;
  std::optional<Overlaps> reviewed_;
  privacy::RenyiAccountant renyi_;
  // Only a job whose noise and rates are fixed beforehand has this tighter accountant.
  std::optional<privacy::LossAccountant> by_loss_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_PRIVACY_ACCOUNT_H_
