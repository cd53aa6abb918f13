#include "site/sum_limits.h"

namespace tributary {
namespace {

// In a sum of two, each site could subtract its own part from the result and read the other's.
constexpr int64_t kDefaultMinSites = 3;

int64_t CountUnits(const NamedRows& dataset, const Client& client) {
  const Units* const units = dataset.UnitsOf(client.name);
  return units == nullptr ? dataset.CountRows(client.name) : units->size();
}

}  // namespace

void LimitSecureSums(const Policy* policy, const Executable& executable,
                     const std::map<int, NamedRows>& held, const std::vector<int>& counted,
                     SiteRules& rules) {
  if (policy != nullptr) rules.min_sites = policy->min_sites;
  // A site without any of the job's data only computes on values that the server sent.
  if (held.empty()) return;
  if (policy != nullptr) {
    if (rules.min_sites == 0) rules.min_sites = kDefaultMinSites;
    rules.min_rows_in_sum = policy->min_cell;
  }
  // A site without a policy counts too, since its rows help to meet the minimum of the others.
  rules.count_rows = [&held, counted,
                      datasets = executable.datasets().size()](const std::vector<Client>& clients) {
    std::vector<int64_t> rows(datasets);
    for (const int index : counted) {
      for (const Client& client : clients) rows[index] += CountUnits(held.at(index), client);
    }
    return rows;
  };
}

}  // namespace tributary
