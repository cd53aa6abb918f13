#include "site/disclosure_rules.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <set>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "base/options.h"
#include "base/spelling.h"
#include "compiler/disclosure/summary.h"
#include "compiler/disclosure/uncounted.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/cells.h"
#include "compiler/ir/group_totals.h"
#include "executors/local/stage_rules.h"

namespace tributary {
namespace {

constexpr std::string_view kGroupHelp =
    "give kaplan_meier public times=. Give group_by or frequent_strings suppress=\"site\" and a "
    "min_count of at least that many rows. Or give group_by public keys= and secure_bound=, with "
    "which the rows of three or more sites count together";

template <typename... Parts>
Error TooFew(const Location& at, const Parts&... message) {
  return Error(SiteRules::kCode, "refused by the site's policy (min_cell): ", message...).At(at);
}

bool Meet(const ir::NumberSet& a, const ir::NumberSet& b) {
  return std::ranges::any_of(a.ToVector(), [&b](int number) { return b.Has(number); });
}

}  // namespace

class DisclosureRules::SubroundCheck final : public CellCheck {
 public:
  SubroundCheck(std::shared_ptr<const DisclosureRules> rules, const ExecutableEntry& entry,
                int stage, std::span<const Client> clients,
                const std::map<int, NamedRows>& datasets)
      : rules_(std::move(rules)),
        min_cell_(rules_->policy_.min_cell),
        entry_(entry),
        stage_(stage),
        clients_(clients),
        datasets_(datasets) {
    for (const ir::Release& release : rules_->releases_.releases) {
      // group_totals has its own check, and the members of a secure sum check its pooled rows.
      const ir::Cover cover = release.exposure.cover;
      if (release.entry != &entry.source || cover == ir::Cover::kGrouped ||
          cover == ir::Cover::kMasked || !rules_->Govern(release.exposure.datasets) ||
          rules_->IsOwnParty(release)) {
        continue;
      }
      is_by_client_ |= release.shows_each_client;
      if (release.stage == stage && cover != ir::Cover::kNoisy) CheckRowsBehind(release);
    }
  }

  void AddDeclared(const ir::Expr& call, absl::FunctionRef<Value()> count) override {
    const ir::NumberSet* const datasets = GovernedBy(call);
    if (datasets == nullptr) return;
    const Value declared = count();
    const std::span<const int64_t> counts = declared[0].tensor.values<int64_t>();
    const auto least = declared[1].tensor.As<int64_t>();
    const absl::MutexLock lock(mutex_);
    if (is_by_client_ || clients_.size() == 1 || ir::ArePooled(ir::ArgumentOf(call)))
      return Check(call, counts, least);
    Cells& cells = totals_[call];
    cells.counts.resize(std::max(cells.counts.size(), counts.size()));
    std::ranges::transform(counts, cells.counts, cells.counts.begin(), std::plus());
    cells.least = std::max(cells.least, least);
  }

  void AddGroups(const ir::Expr& call, const Value& totals) override {
    if (GovernedBy(call) == nullptr) return;
    const size_t keys = ir::KeyCountOf(ir::ArgumentOf(call));
    const absl::MutexLock lock(mutex_);
    for (const ir::GroupTotal part : {ir::GroupTotal::kRows, ir::GroupTotal::kCount})
      Check(call, totals[keys + static_cast<size_t>(part)].tensor.values<int64_t>(), 0);
  }

  // With little noise, the sum of a sample of one unit is that unit's value.
  void AddSample(const Client& client, const privacy::Mechanism& step) override {
    if (step.noise >= kLeastNoise) return;
    for (const int index : entry_.stages[stage_].summed_datasets) {
      if (!datasets_.contains(index) || rules_->policy_.BudgetOf(NameOf(index))) continue;
      const int64_t units = CountUnits(index, is_by_client_ ? std::span(&client, 1) : clients_);
      if (units == 0 || step.rate * static_cast<double>(units) >= min_cell_) continue;
      throw TooFew({}, "a private sum with a noise below ", kLeastNoise, " would cover fewer than ",
                   Least(index), " of ", NameOf(index))
          .Help("give more noise, or a higher rate");
    }
  }

  void Finish() override {
    const absl::MutexLock lock(mutex_);
    for (const ir::CountedCall& counted : rules_->releases_.counted) {
      const auto cells = totals_.find(counted.call);
      if (cells != totals_.end()) Check(counted.call, cells->second.counts, cells->second.least);
    }
  }

 private:
  // stdlib/_cells.py has the same limit for the cells of private statistics.
  static constexpr double kLeastNoise = 0.5;

  struct Cells {
    std::vector<int64_t> counts;
    int64_t least = 0;
  };

  const std::string& NameOf(int index) const { return rules_->executable_->datasets()[index].name; }

  // The positions among the executable's datasets of those that the site has of `wanted`.
  std::vector<int> Held(const ir::NumberSet& wanted) const {
    std::vector<int> held;
    for (const int number : wanted.ToVector()) {
      for (const auto& [index, rows] : datasets_) {
        if (NameOf(index) == rules_->releases_.datasets[number]) held.push_back(index);
      }
    }
    return held;
  }

  // Returns the datasets behind a call that counts, or null if the rules do not hold for it.
  const ir::NumberSet* GovernedBy(const ir::Expr& call) const {
    const std::vector<ir::CountedCall>& all = rules_->releases_.counted;
    const auto found = std::ranges::find(all, call, &ir::CountedCall::call);
    return found != all.end() && rules_->Govern(found->datasets) ? &found->datasets : nullptr;
  }

  int64_t CountUnits(int index, std::span<const Client> clients) const {
    int64_t count = 0;
    for (const Client& client : clients) {
      const Units* const units = datasets_.at(index).UnitsOf(client.name);
      count += units ? units->size() : datasets_.at(index).CountRows(client.name);
    }
    return count;
  }

  std::string Least(int index) const {
    const bool has_units = std::ranges::any_of(clients_, [&](const Client& client) {
      return datasets_.at(index).UnitsOf(client.name) != nullptr;
    });
    return Count(min_cell_, has_units ? "unit" : "row");
  }

  std::string HelpFor(const ir::Release& release) const {
    if (release.exposure.cover == ir::Cover::kSecret)
      return "each party needs that many rows of its own, unless its policy lowers min_cell";
    if (release.shows_each_client && clients_.size() > 1)
      return "it keeps the site's clients apart; a sum or a mean adds them up first";
    return absl::StrCat(
        "in a secure sum, the rows of three or more sites count together. If the "
        "site has several clients, fewer ",
        Option("subrounds"), " or a larger ", Option("cohort"), " cover more");
  }

  void CheckRowsBehind(const ir::Release& release) {
    for (const int index : Held(release.exposure.datasets)) {
      if (!checked_.emplace(index, release.shows_each_client).second) continue;
      const size_t step = release.shows_each_client ? 1 : std::max<size_t>(clients_.size(), 1);
      for (size_t first = 0; first < clients_.size(); first += step) {
        const int64_t units = CountUnits(index, clients_.subspan(first, step));
        if (units == 0 || units >= min_cell_) continue;
        throw TooFew(release.location, "this would release ",
                     ir::InWords(rules_->releases_, release.exposure), ", from fewer than ",
                     Least(index), " of ", NameOf(index))
            .Help(HelpFor(release));
      }
    }
  }

  // Returns the fewest rows that must be of min_cell units, since a program counts only rows. The
  // other sites behind a pooled count may have units as large as this site's largest.
  int64_t FindLeastRows(const ir::NumberSet& datasets, bool is_pooled) const {
    int64_t least = min_cell_;
    for (const int index : Held(datasets)) {
      std::vector<int64_t> sizes;
      for (const Client& client : clients_) {
        const Units* const units = datasets_.at(index).UnitsOf(client.name);
        for (int64_t i = 0; units != nullptr && i < units->size(); ++i)
          sizes.push_back(std::ssize(units->RowsOf(i)));
      }
      if (sizes.empty()) continue;
      const auto end = sizes.begin() + std::min(min_cell_ - 1, std::ssize(sizes));
      std::ranges::partial_sort(sizes, end, std::greater());
      least = std::max(least, 1 + (is_pooled ? (min_cell_ - 1) * sizes[0]
                                             : std::accumulate(sizes.begin(), end, int64_t{0})));
    }
    return least;
  }

  void Check(const ir::Expr& call, std::span<const int64_t> counts, int64_t declared_least)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const ir::Expr& argument = ir::ArgumentOf(call);
    const bool is_declared = ir::CalledIntrinsic(call) == ir::IntrinsicId::kCells;
    const bool is_pooled = is_declared && ir::ArePooled(argument);
    const auto [known, is_new] = least_rows_.try_emplace(call);
    if (is_new) known->second = FindLeastRows(*GovernedBy(call), is_pooled);
    const int64_t least = std::max(known->second, declared_least);
    if (std::ranges::all_of(counts, [least](int64_t rows) { return rows <= 0 || rows >= least; }))
      return;
    // The exact number of rows would tell the sizes of the largest units.
    const std::string limit =
        least == min_cell_ || least == declared_least
            ? Count(least, "row")
            : absl::StrCat(Count(min_cell_, "unit"),
                           ", as far as the site can tell from its rows; ",
                           std::bit_ceil(static_cast<uint64_t>(least)), " rows are enough");
    throw TooFew(call.location(), is_declared ? ir::KindOfCells(argument).subject : "a group",
                 is_pooled ? ", at all the sites together," : "", " would cover fewer than ", limit)
        .Help(is_declared ? ir::KindOfCells(argument).help : kGroupHelp);
  }

  const std::shared_ptr<const DisclosureRules> rules_;
  const int64_t min_cell_;
  const ExecutableEntry& entry_;
  const int stage_;
  const std::span<const Client> clients_;
  const std::map<int, NamedRows>& datasets_;
  // Whether the entry point lets the server tell the clients apart, so that each is checked alone.
  bool is_by_client_ = false;
  std::set<std::pair<int, bool>> checked_;
  absl::Mutex mutex_;
  ir::ExprMap<Cells> totals_ ABSL_GUARDED_BY(mutex_);
  ir::ExprMap<int64_t> least_rows_ ABSL_GUARDED_BY(mutex_);
};

DisclosureRules::DisclosureRules(std::shared_ptr<const Executable> executable, const Policy& policy,
                                 const std::vector<std::string>& held)
    : executable_(std::move(executable)),
      policy_(policy),
      releases_(ir::FindReleases(executable_->program().entries(), policy.min_cell)) {
  for (int i = 0; i < std::ssize(releases_.datasets); ++i) {
    if (std::ranges::count(held, releases_.datasets[i]) == 0) continue;
    (policy.BudgetOf(releases_.datasets[i]) ? budgeted_ : held_).Add(i);
  }
  const auto is_governed = [this](const ir::Release& release) {
    return Govern(release.exposure.datasets);
  };
  if (!executable_->program().declares_cells() &&
      std::ranges::any_of(releases_.releases, is_governed)) {
    uncounted_ = ir::FindUncountedStatistic(executable_->program().entries());
  }
}

bool DisclosureRules::AreThoseOf(const Policy& policy) const {
  return policy.min_cell == policy_.min_cell && policy.row_level == policy_.row_level &&
         policy.epsilon == policy_.epsilon;
}

// A refusal depends on the rows and has no noise, so it must not depend on those under a budget.
bool DisclosureRules::Govern(const ir::NumberSet& datasets) const {
  return Meet(datasets, held_) && !Meet(datasets, budgeted_);
}

// What is revealed to the site's own party does not leave it.
bool DisclosureRules::IsOwnParty(const ir::Release& release) const {
  const auto is_own = [&](int number) {
    return !held_.Has(number) ||
           std::ranges::any_of(executable_->datasets(), [&](const DatasetParameter& dataset) {
             return dataset.name == releases_.datasets[number] && dataset.party == release.party;
           });
  };
  return !release.party.empty() &&
         std::ranges::all_of(release.exposure.datasets.ToVector(), is_own);
}

std::optional<Error> DisclosureRules::FindRowLevelRelease() const {
  if (policy_.row_level) return std::nullopt;
  for (const ir::CountedCall& counted : releases_.counted) {
    if (ir::CalledIntrinsic(counted.call) != ir::IntrinsicId::kCells) continue;
    const ir::CellKind& kind = ir::KindOfCells(ir::ArgumentOf(counted.call));
    if (!kind.is_row_level || !Meet(counted.datasets, held_)) continue;
    return Error(SiteRules::kCode, kind.subject, " shows the value of a single row")
        .At(counted.call.location())
        .Help(kind.help);
  }
  for (const ir::Release& release : releases_.releases) {
    const ir::Exposure& exposure = release.exposure;
    if (!exposure.IsRowLevel() || !Meet(exposure.datasets, held_) || IsOwnParty(release)) continue;
    Error error = Error(SiteRules::kCode, "this would release ", ir::InWords(releases_, exposure))
                      .At(release.location)
                      .Help(exposure.row_axes != 0
                                ? "add up the rows at the client, as tb.sum(x, axis=0) and the "
                                  "functions of tb.analytics do. To train, use tb.learning.fedavg"
                                : "release a sum, a mean or a quantile on a public grid instead");
    const Location& picked = exposure.picked_at.InProgram();
    if (exposure.row_axes == 0 && picked.known() &&
        picked.line != release.location.InProgram().line)
      error.Mark(picked, "the row is picked here");
    return error;
  }
  return std::nullopt;
}

std::unique_ptr<CellCheck> DisclosureRules::BeginSubround(
    const std::string& entry, int stage, std::span<const Client> clients,
    const std::map<int, NamedRows>& datasets) const {
  if (policy_.min_cell <= 1) return nullptr;
  if (uncounted_) {
    throw TooFew(*uncounted_,
                 "release 1.0 compiled this statistic, so the site cannot count the rows behind it")
        .Help("compile the program again from its source");
  }
  return std::make_unique<SubroundCheck>(shared_from_this(), *executable_->Find(entry), stage,
                                         clients, datasets);
}

}  // namespace tributary
