#include "site/policy.h"

#include <algorithm>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "base/byte_count.h"
#include "base/error.h"
#include "base/options.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/files/toml_file.h"

namespace tributary {
namespace {

constexpr size_t kDigestDigits = 64;

// Each of these returns whether the value was of the right kind.

bool ReadDigests(const toml::node& value, std::set<std::string>& digests) {
  if (value.is_array()) {
    return std::ranges::all_of(*value.as_array(), [&](const toml::node& item) {
      return !item.is_array() && ReadDigests(item, digests);
    });
  }
  const std::string digest =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(value.value_or(std::string())));
  digests.insert(digest);
  return digest == "*" ||
         (digest.size() == kDigestDigits && std::ranges::all_of(digest, absl::ascii_isxdigit));
}

bool ReadApproved(const toml::node& value, Policy& policy) {
  return ReadDigests(value, policy.approved);
}

template <std::optional<std::set<std::string>> Policy::* kKeys>
bool ReadKeys(const toml::node& value, Policy& policy) {
  const bool fits = ReadDigests(value, (policy.*kKeys).emplace());
  if ((policy.*kKeys)->contains("*")) (policy.*kKeys).reset();
  return fits;
}

bool ReadUnapproved(const toml::node& value, Policy& policy) {
  const std::string word = absl::AsciiStrToLower(value.value_or(std::string()));
  policy.unapproved = word == "wait" ? Policy::Unapproved::kWait : Policy::Unapproved::kRefuse;
  return word == "wait" || word == "refuse";
}

template <int64_t Policy::* kRows>
bool ReadRows(const toml::node& value, Policy& policy) {
  policy.*kRows = value.is_number() ? value.value_or(int64_t{-1}) : -1;
  return policy.*kRows >= 0;
}

bool ReadByDataset(const toml::node& value,
                   absl::FunctionRef<bool(const std::string&, const toml::node&)> read) {
  if (!value.is_table()) return read("*", value);
  bool fits = true;
  for (const auto& [dataset, own] : *value.as_table())
    fits &= read(std::string(dataset.str()), own);
  return fits;
}

bool ReadGroup(const toml::node& value, Policy& policy) {
  return ReadByDataset(value, [&](const std::string& dataset, const toml::node& size) {
    return (policy.min_group[dataset] = size.is_number() ? size.value_or(int64_t{0}) : 0) > 0;
  });
}

bool ReadSites(const toml::node& value, Policy& policy) {
  policy.min_sites = value.is_number() ? value.value_or(int64_t{0}) : 0;
  return policy.min_sites >= 2;
}

template <std::map<std::string, double> Policy::* kBudgets, int kBelow>
bool ReadBudget(const toml::node& value, Policy& policy) {
  return ReadByDataset(value, [&](const std::string& dataset, const toml::node& number) {
    const double given = (policy.*kBudgets)[dataset] = number.value_or(0.0);
    return given > 0 && given < kBelow;
  });
}

bool ReadSeconds(const toml::node& value, Policy& policy) {
  const double seconds = value.value_or(0.0);
  if (seconds > 0) policy.max_seconds = absl::Seconds(seconds);
  return seconds > 0;
}

template <int64_t Policy::* kLimit>
bool ReadSize(const toml::node& value, Policy& policy) {
  policy.*kLimit = value.is_number() ? value.value_or(int64_t{-1})
                                     : ParseBytes(value.value_or(std::string())).value_or(-1);
  return policy.*kLimit >= 0;
}

template <bool Policy::* kIsAllowed>
bool ReadSwitch(const toml::node& value, Policy& policy) {
  policy.*kIsAllowed = value.value_or(false);
  return value.is_boolean();
}

struct Rule {
  std::string_view key;
  bool (*read)(const toml::node&, Policy&);
  const char* form;
};

constexpr const char* kKeysForm = "a list of keys' fingerprints as trib cert request prints them";

constexpr Rule kRules[] = {
    {"approved", ReadApproved, "a list of digests as trib explain prints them, or \"*\" for any"},
    {"unapproved", ReadUnapproved, R"("wait" or "refuse")"},
    {"min_cell", ReadRows<&Policy::min_cell>, "a whole number"},
    {"row_level", ReadSwitch<&Policy::row_level>, "true or false"},
    {"min_rows", ReadRows<&Policy::min_rows>, "a whole number"},
    {"min_group", ReadGroup,
     "a positive whole number, or one for each dataset, as in { visits = 5 }"},
    {"max_seconds", ReadSeconds, "a positive number"},
    {"max_memory", ReadSize<&Policy::max_memory>, "a size, such as \"4 GB\""},
    {"max_released", ReadSize<&Policy::max_released>, "a size, such as \"100 MB\""},
    {"per_client_results", ReadSwitch<&Policy::per_client_results>, "true or false"},
    {"min_sites", ReadSites, "a whole number from 2"},
    {"epsilon", ReadBudget<&Policy::epsilon, 1'000'000'000>,
     "a positive number, or one for each dataset, as in { visits = 3.0 }"},
    {"delta", ReadBudget<&Policy::delta, 1>,
     "a number between 0 and 1, or one for each dataset, as in { visits = 1e-6 }"},
    {"peers", ReadKeys<&Policy::peers>, kKeysForm},
    {"dealers", ReadKeys<&Policy::dealers>, kKeysForm},
};

}  // namespace

absl::StatusOr<Policy> Policy::Read(const std::filesystem::path& path) {
  TRIB_ASSIGN_OR_RETURN(const toml::table table, ReadTomlFile(path));
  Policy policy;
  std::set<const Rule*> given;
  for (const auto& [written, value] : table) {
    const std::string where = absl::StrCat(path.string(), ":", written.source().begin.line, ": ");
    std::string key = absl::AsciiStrToLower(written.str());
    std::ranges::replace(key, '-', '_');
    const Rule* const rule = std::ranges::find(kRules, key, &Rule::key);
    if (rule == std::end(kRules)) {
      std::vector<std::string> keys;
      for (const Rule& known : kRules) keys.emplace_back(known.key);
      return Refused(where, "a policy has no rule '", written.str(), "'", DidYouMean(key, keys));
    }
    if (!given.insert(rule).second) return Refused(where, key, " is given twice");
    if (!rule->read(value, policy)) return Refused(where, key, " must be ", rule->form);
  }
  // A dealer could unmask as much as a peer.
  if (policy.peers && !given.contains(std::ranges::find(kRules, "dealers", &Rule::key)))
    policy.dealers.emplace();
  if (policy.min_sites > 0 && !policy.peers)
    return Refused(path.string(),
                   ": min_sites counts the sites whose keys it pins: give peers too");
  for (const auto& [dataset, delta] : policy.delta) {
    if (dataset == "*" ? policy.epsilon.empty() : !policy.BudgetOf(dataset))
      return Refused(path.string(), ": a delta is no budget without its epsilon");
  }
  return policy;
}

absl::Status Policy::CheckFits(const std::vector<std::string>& datasets, bool has_state) const {
  if (!epsilon.empty() && !has_state)
    return Refused("the policy has a budget, and its ledger needs the worker's ", Option("state"),
                   " folder");
  std::set<std::string> named;
  for (const auto& [dataset, size] : min_group) named.insert(dataset);
  for (const auto* numbers : {&epsilon, &delta}) {
    for (const auto& [dataset, number] : *numbers) named.insert(dataset);
  }
  for (const std::string& dataset : named) {
    if (dataset == "*" || std::ranges::count(datasets, dataset) > 0) continue;
    return Refused("the policy has a rule for '", dataset,
                   "', which is none of the site's datasets", DidYouMean(dataset, datasets));
  }
  return absl::OkStatus();
}

std::optional<Budget> Policy::BudgetOf(const std::string& dataset) const {
  const auto find = [&](const std::map<std::string, double>& numbers) -> std::optional<double> {
    const auto found = numbers.find(numbers.contains(dataset) ? dataset : "*");
    return found == numbers.end() ? std::nullopt : std::optional(found->second);
  };
  const std::optional<double> limit = find(epsilon);
  if (!limit) return std::nullopt;
  return Budget{*limit, find(delta).value_or(privacy::kDefaultDelta)};
}

}  // namespace tributary
