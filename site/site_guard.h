#ifndef TRIBUTARY_SITE_SITE_GUARD_H_
#define TRIBUTARY_SITE_SITE_GUARD_H_

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/log.h"
#include "site/policy.h"
#include "site/site_folder.h"

namespace tributary {

class DisclosureRules;

// Stands between one job and a site's data: all that leaves the site has been through it. Each
// status that it returns is fit to send, and the full one is in the site's log. In a rehearsal,
// every job counts as approved and statuses are full. Once Disclose has returned it is thread-safe.
class SiteGuard {
 public:
  // `folder` must outlive it.
  SiteGuard(SiteFolder& folder, const std::string& job, const std::string& analyst,
            const std::string& digest);

  // Reads the policy, unless the site is unrestricted and has none, and refuses a job that it does
  // not allow. `datasets` are the names of the site's.
  absl::Status Admit(const std::optional<PolicySource>& policy, std::vector<std::string> datasets,
                     const JobSetup& setup);

  // Reads the policy again, so that a steward can stop or restrict a job that is running.
  absl::Status Reconsider(const JobSetup& setup);

  // Both are valid once the job is admitted. The policy is null if the site is unrestricted.
  std::shared_ptr<const Policy> policy() const { return policy_.load(); }
  const std::shared_ptr<JobRecord>& record() const { return record_; }

  // Has `executor` read its data, and returns what the server may know of that. The executor must
  // outlive the calls of Check. With a `key`, the server gets a digest of each dataset under it, by
  // which it can tell that the data has changed and nothing else.
  absl::StatusOr<Holdings> Disclose(LocalExecutor& executor, const std::optional<std::string>& key);

  // Refuses a subround that the policy does not allow, and gives its clients their real names.
  absl::Status Check(SubroundRequest& request) const;
  // Does the same for the clients of a request that supplies no values.
  absl::Status CheckClients(const StageCall& stage, std::vector<Client>& clients) const;

  // Returns the rules for one attempt at a stage. The guard must outlive their use.
  SiteRules RulesFor(const Invocation& invocation, int stage) const;
  // This must succeed before anything is said of a subround that has run.
  absl::Status SaveLedger() const;

  // Enters a result in the audit log, or refuses to let it go.
  absl::Status Release(const Invocation& invocation, int stage, int64_t clients, int64_t bytes,
                       const SubroundResult& result) const;

  // These two are for the pieces of a result that leave after Release. CountReleased is for those
  // that leave once more, and checks the approval too.
  absl::Status CheckApproval() const;
  absl::Status CountReleased(int64_t bytes) const;

  // Enters the failure of a request in both logs, and returns what the server may know of it.
  absl::Status Report(const absl::Status& failure) const;

  // Enters a refusal under the rule of that name in both logs, and returns it.
  absl::Status Refuse(std::string_view rule, std::string_view reason) const;

 private:
  absl::Status CheckProgram(const JobSetup& setup);
  absl::Status CheckDataset(int index);
  absl::Status CheckRowLevel();
  absl::Status CheckDivision() const;
  std::map<std::string, Budget> BudgetsOf(const std::string& entry, int stage) const;
  void AddSpent(JsonObject& line) const;
  absl::Status CheckSupplied(const SubroundRequest& request, const ExecutableEntry& entry) const;
  std::vector<int> DatasetsBehind(const ExecutableEntry& entry) const;
  void NumberClients(Holdings& holdings);
  absl::Status Reveal(const Invocation& invocation, int stage, const std::string& party,
                      int64_t bytes) const;
  bool withholds() const { return policy() && !folder_.is_rehearsal(); }
  absl::Status Withhold(const absl::Status& status, std::string_view outline) const;
  absl::Status Audit(std::string_view event,
                     absl::FunctionRef<void(JsonObject&)> add_details) const;
  absl::Status AuditFailure(absl::Status told) const;

  SiteFolder& folder_;
  const std::string job_;
  const std::string analyst_;
  const std::string digest_;
  const Log log_;
  std::shared_ptr<const Executable> executable_;
  std::optional<PolicySource> policy_source_;
  std::vector<std::string> dataset_names_;
  // The datasets that the program is known to release only with noise.
  std::set<int> found_private_;
  std::atomic<std::shared_ptr<const Policy>> policy_;
  std::atomic<std::shared_ptr<const DisclosureRules>> disclosure_;
  std::shared_ptr<JobRecord> record_;
  const std::map<int, NamedRows>* datasets_ = nullptr;
  std::vector<std::string> names_;  // Under a policy, the server knows a client by its index here.
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_SITE_GUARD_H_
