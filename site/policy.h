#ifndef TRIBUTARY_SITE_POLICY_H_
#define TRIBUTARY_SITE_POLICY_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "site/ledger.h"

namespace tributary {

// What a site's steward allows. The members are the keys of the policy's file.
struct Policy {
  // Refuses a key that it does not know, since a misspelt limit would be no limit.
  static absl::StatusOr<Policy> Read(const std::filesystem::path& path);

  // Refuses rules that a site with these datasets could not keep.
  absl::Status CheckFits(const std::vector<std::string>& datasets, bool has_state) const;

  bool Approves(const std::string& digest) const {
    return approved.contains(digest) || approved.contains("*");
  }

  // Returns nothing if the dataset has no budget.
  std::optional<Budget> BudgetOf(const std::string& dataset) const;

  std::set<std::string> approved;
  // What becomes of a job that is not approved: it waits for the steward, or is refused.
  enum class Unapproved : uint8_t { kWait, kRefuse };
  Unapproved unapproved = Unapproved::kWait;
  // The fewest rows behind each count, sum or statistic that leaves, unless it covers none.
  int64_t min_cell = 5;
  // Whether a value may leave that still has a row axis, or is picked from the rows.
  bool row_level = false;
  // The fewest rows that a dataset may have, and that a subround may cover unless it covers none.
  int64_t min_rows = 0;
  // The keys are datasets, or "*" for all. The site releases such a dataset only as totals of
  // groups that are at least this large.
  std::map<std::string, int64_t> min_group;
  // The time that one stage of one call may take.
  absl::Duration max_seconds = absl::InfiniteDuration();
  int64_t max_memory = INT64_MAX;
  // The bytes that one job may release in all.
  int64_t max_released = INT64_MAX;
  bool per_client_results = false;
  // Unless this is 0, the site's data leaves only in secure sums of at least this many sites.
  int64_t min_sites = 0;
  // The privacy budgets. The keys are datasets, or "*" for all.
  std::map<std::string, double> epsilon;
  std::map<std::string, double> delta;
  // The fingerprints of the only keys that the site computes with, and takes randomness from.
  std::optional<std::set<std::string>> peers;
  std::optional<std::set<std::string>> dealers;
};

// Where a site's policy comes from.
struct PolicySource {
  // Returns the policy as its file is now, or the default one if there is no file.
  absl::StatusOr<Policy> Read() const { return file ? Policy::Read(*file) : Policy(); }

  std::optional<std::filesystem::path> file;
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_POLICY_H_
