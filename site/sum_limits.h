#ifndef TRIBUTARY_SITE_SUM_LIMITS_H_
#define TRIBUTARY_SITE_SUM_LIMITS_H_

#include <map>
#include <vector>

#include "executors/executable.h"
#include "executors/local/named_rows.h"
#include "executors/local/stage_rules.h"
#include "site/policy.h"

namespace tributary {

// Sets in `rules` how few sites and rows a secure sum may have, and how the site counts its own
// rows. `policy` is null if the site has none. `held` are the site's datasets by their index in
// `executable`, and must outlive `rules`. Only those listed in `counted` can reach the sum.
void LimitSecureSums(const Policy* policy, const Executable& executable,
                     const std::map<int, NamedRows>& held, const std::vector<int>& counted,
                     SiteRules& rules);

}  // namespace tributary

#endif  // TRIBUTARY_SITE_SUM_LIMITS_H_
