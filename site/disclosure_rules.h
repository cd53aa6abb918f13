#ifndef TRIBUTARY_SITE_DISCLOSURE_RULES_H_
#define TRIBUTARY_SITE_DISCLOSURE_RULES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "compiler/disclosure/releases.h"
#include "executors/executable.h"
#include "executors/local/cell_check.h"
#include "executors/local/named_rows.h"
#include "site/policy.h"

namespace tributary {

// The rules `row_level` and `min_cell`, for one program under one policy. They hold for each
// dataset that the site has, unless it has a budget, which is stricter. Thread-safe.
class DisclosureRules : public std::enable_shared_from_this<DisclosureRules> {
 public:
  // `held` names the site's datasets. Throws an Error if the program is too large to follow.
  DisclosureRules(std::shared_ptr<const Executable> executable, const Policy& policy,
                  const std::vector<std::string>& held);

  // Whether a policy that was read again has the same rules.
  bool AreThoseOf(const Policy& policy) const;

  // Returns the first release that `row_level` refuses. This needs no data.
  std::optional<Error> FindRowLevelRelease() const;

  // Starts the check of one subround, whose clients have their real names. Throws an Error under
  // SiteRules::kCode if they have too few rows. Returns null if any count would do. `clients` and
  // `datasets` must outlive the result.
  std::unique_ptr<CellCheck> BeginSubround(const std::string& entry, int stage,
                                           std::span<const Client> clients,
                                           const std::map<int, NamedRows>& datasets) const;

 private:
  class SubroundCheck;

  // Whether the rules hold for what depends on these datasets.
  bool Govern(const ir::NumberSet& datasets) const;
  bool IsOwnParty(const ir::Release& release) const;

  const std::shared_ptr<const Executable> executable_;
  const Policy policy_;
  const ir::Releases releases_;
  // These hold positions in releases_.datasets.
  ir::NumberSet held_;
  ir::NumberSet budgeted_;
  // Where the program uses a statistic whose cells it does not declare.
  std::optional<Location> uncounted_;
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_DISCLOSURE_RULES_H_
