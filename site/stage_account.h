#ifndef TRIBUTARY_SITE_STAGE_ACCOUNT_H_
#define TRIBUTARY_SITE_STAGE_ACCOUNT_H_

#include <map>
#include <string>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "executors/context.h"
#include "site/ledger.h"

namespace tributary {

// Charges the private sums of one attempt at a stage to a site's ledger. Its clients have different
// units, so the ledger gets the cost of the client that spends most. Thread-safe.
class StageAccount {
 public:
  // `budgets` has the datasets that the stage sums over. `saves_at_once` writes each charge to the
  // disk, which a stage needs if values can leave before its end, as they do among parties.
  // `ledger` must outlive it.
  StageAccount(Ledger& ledger, Ledger::Payer payer, std::map<std::string, Budget> budgets,
               bool saves_at_once)
      : ledger_(ledger),
        payer_(std::move(payer)),
        budgets_(std::move(budgets)),
        saves_at_once_(saves_at_once) {}

  // Throws an Error under SiteRules::kCode if that would pass a budget.
  void Charge(const Client& client, const privacy::Mechanism& step);

 private:
  Ledger& ledger_;
  const Ledger::Payer payer_;
  const std::map<std::string, Budget> budgets_;
  const bool saves_at_once_;
  absl::Mutex mutex_;
  std::map<std::string, privacy::Composition> by_client_ ABSL_GUARDED_BY(mutex_);
  privacy::Composition charged_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_STAGE_ACCOUNT_H_
