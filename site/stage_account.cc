#include "site/stage_account.h"

#include "absl/strings/str_format.h"
#include "base/error.h"
#include "executors/local/stage_rules.h"

namespace tributary {

void StageAccount::Charge(const Client& client, const privacy::Mechanism& step) {
  const absl::MutexLock lock(mutex_);
  int64_t& taken = by_client_[client.name][step];
  if (taken == charged_[step]) {
    for (const auto& [dataset, budget] : budgets_) {
      if (ledger_.Charge(dataset, budget, payer_, step)) continue;
      throw Error(
          SiteRules::kCode,
          absl::StrFormat("refused by the site's policy (epsilon): %s has spent %.4g of its "
                          "budget of %g at delta %g, and a step with noise %.4g at rate "
                          "%.4g would pass it",
                          dataset, ledger_.Spent(dataset, budget.delta), budget.epsilon,
                          budget.delta, step.noise, step.rate));
    }
    ++charged_[step];
  }
  ++taken;
  if (saves_at_once_ && !ledger_.Save().ok())
    throw Error(SiteRules::kCode, "the site cannot write its ledger");
}

}  // namespace tributary
