#include "compiler/disclosure/releases.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/disclosure/local_exposure.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/group_totals.h"
#include "compiler/ir/secrets.h"

namespace tributary::ir {
namespace {

bool TakesState(const Entry& entry) { return entry.name() == kStep || entry.name() == kEvaluate; }

template <typename T, typename Matches>
int FindOrAdd(std::vector<T>& all, T wanted, Matches matches) {
  const auto found = std::ranges::find_if(all, matches);
  if (found != all.end()) return found - all.begin();
  all.push_back(std::move(wanted));
  return std::ssize(all) - 1;
}

// Follows the rows through the stages of one entry point.
class EntryExposure {
 public:
  EntryExposure(const Entry& entry, int64_t min_cell, Releases& found)
      : entry_(entry), local_(min_cell), found_(found) {}

  // Takes what the clients' state holds, and returns what the entry point stores there.
  Exposures Run(const Exposures& state) && {
    for (const Entry::Parameter& parameter : entry_.parameters()) {
      std::vector<Expr> own = Leaves(parameter.pattern);
      std::erase_if(own, [](const Expr& variable) { return !IsPerClient(variable.type()); });
      if (TakesState(entry_) && &parameter == entry_.parameters().data()) {
        local_.Assign(MakeStruct(own), state);
        continue;
      }
      for (const Expr& variable : own) AddDataset(parameter.name, variable);
    }
    Exposures stored;
    for (stage_ = 0; stage_ < std::ssize(entry_.stages()); ++stage_) {
      const Stage& stage = entry_.stages()[stage_];
      for (const auto& [pattern, value] : stage.up_to_merge) local_.Assign(pattern, Step(value));
      AddPartial(stage);
      for (const Expr& variable : entry_.traffic(stage_).released)
        Add(variable, variable.location(), true);
      JoinEach(stored, local_.Of(MakeStruct(entry_.traffic(stage_).stored)));
    }
    return stored;
  }

 private:
  void AddDataset(const std::string& name, const Expr& variable) {
    const int dataset = FindOrAdd(found_.datasets, name, [&](const auto& x) { return x == name; });
    Exposures columns;
    AddColumns(dataset, name, variable.type().member(), columns);
    local_.Assign(variable, std::move(columns));
  }

  void AddColumns(int dataset, const std::string& name, const Type& type, Exposures& columns) {
    if (type.is_struct()) {
      for (size_t i = 0; i < type.elements().size(); ++i) {
        const std::string& own = type.names()[i];
        AddColumns(dataset, own.empty() ? name : own, type.elements()[i], columns);
      }
      return;
    }
    Exposure& column = columns.emplace_back();
    column.datasets.Add(dataset);
    column.columns.Add(FindOrAdd(found_.columns, {dataset, name}, [&](const auto& known) {
      return known.dataset == dataset && known.name == name;
    }));
    column.cover = Cover::kPlain;
    column.has_values = true;
    // A client with a scalar has one row, which the count of rows behind a release protects.
    column.row_axes = type.is_tensor() && !type.spec().is_scalar() ? 1 : 0;
    if (type.is_list()) AddColumns(dataset, name, type.member(), column.elements);
  }

  Exposures Step(const Expr& value) {
    using enum IntrinsicId;
    if (local_.OfFreeVariables(value).datasets.empty()) return {};
    if (!value.node().is_federated) return local_.Apply(MakeLambda(std::nullopt, value), {});
    const Expr& argument = ArgumentOf(value);
    const auto part = [&](int index) { return local_.Of(Select(argument, index)); };
    switch (*CalledIntrinsic(value)) {
      case kMap:
      case kJointly:
        return local_.Apply(Select(argument, 0), part(1));
      case kEvalAtServer:
      case kEvalAtClients:
        return local_.Apply(argument, {});
      case kCells:
        found_.counted.push_back({&entry_, value, local_.OfFreeVariables(argument).datasets});
        return part(0);
      case kGroupTotals:
        return Groups(value, part(0));
      case kAggregate:
        return Aggregate(argument, part(0));
      case kMask:
        return Covered(part(0), Cover::kMasked);
      case kUnmask:
        return part(0);
      case kShare:
      case kShareAll:
        return Covered(local_.Of(argument), Cover::kSecret);
      case kShareOf:
        return Covered(part(0), Cover::kSecret);
      case kRevealTo:
        Add(Select(argument, 0), value.location(), true, value.type().party());
        return {};
      case kRevealToClient:
        Add(Select(argument, 0), value.location(), true,
            absl::StrCat("client ", ClientOf(argument)));
        return {};
      default:
        return local_.Of(argument);
    }
  }

  static Exposures Covered(Exposures leaves, Cover cover) {
    for (Exposure& leaf : leaves) {
      if (leaf.cover > cover) leaf.cover = cover;
    }
    return leaves;
  }

  // `rows` has the keys, and then the matrix of values.
  Exposures Groups(const Expr& call, const Exposures& rows) {
    const Exposure keys = JoinAll({rows.begin(), rows.end() - 1});
    const Exposure all = JoinAll(rows);
    found_.counted.push_back({&entry_, call, all.datasets});
    const std::vector<Type> arrays = ArrayTypes(Select(ArgumentOf(call), 0).type());
    const bool has_values = arrays.back().spec().dims[1] != 0;
    // A value that was picked before the rows were grouped is still one row's.
    const Exposure table{.datasets = all.datasets,
                         .columns = has_values ? rows.back().columns : NumberSet(),
                         .filters = all.filters,
                         .keys = keys.columns,
                         .cover = Cover::kGrouped,
                         .pick = all.is_singled_out ? Pick::kByValue : Pick::kNone,
                         .has_computed_keys = keys.is_computed,
                         .has_values = true};
    return Exposures(Leaves(call.type().member()).size(), table);
  }

  Exposures Aggregate(const Expr& argument, Exposures value) {
    for (Exposure& leaf : value) leaf.holds_total = leaf.is_added = false;
    Exposures total = local_.Of(Select(argument, 1));
    for (Exposure& leaf : total) leaf = {.datasets = leaf.datasets, .holds_total = true};
    for (bool has_changed = true; has_changed;) {
      Exposures both = total;
      both.insert(both.end(), value.begin(), value.end());
      has_changed = JoinEach(total, local_.Apply(Select(argument, 2), both));
    }
    return local_.Apply(Select(argument, 4), total);
  }

  // The parts of a fused partial each have the line of their own aggregation.
  void AddPartial(const Stage& stage) {
    const auto fused = std::ranges::find(stage.up_to_merge, stage.partial, &Binding::pattern);
    const bool is_fused =
        fused != stage.up_to_merge.end() && CalledIntrinsic(fused->value) == IntrinsicId::kZip;
    for (const Expr& part : Leaves(is_fused ? ArgumentOf(fused->value) : stage.partial))
      Add(part, part.location(), false);
  }

  void Add(const Expr& value, const Location& at, bool is_own, const std::string& party = "") {
    const Exposures leaves = local_.Of(value);
    const std::vector<Type> types = ArrayTypes(value.type());
    for (size_t i = 0; i < leaves.size(); ++i) {
      const Exposure leaf = JoinAll({leaves[i]});
      if (leaf.cover == Cover::kPublic) continue;
      const bool shows_each = is_own || !leaf.is_added || leaf.is_sampled;
      found_.releases.push_back({&entry_, stage_, leaf, at, shows_each, party});
      if (types[i].is_tensor() && types[i].spec().is_static())
        found_.releases.back().size = types[i].spec().size();
    }
  }

  const Entry& entry_;
  LocalExposure local_;
  Releases& found_;
  int stage_ = 0;
};

}  // namespace

// What one round stores, a later round or another entry point can release.
Releases FindReleases(std::span<const Entry> entries, int64_t min_cell) {
  Releases found;
  Exposures state;
  for (bool has_changed = true; has_changed;) {
    found.releases.clear();
    found.counted.clear();
    has_changed = false;
    for (const Entry& entry : entries)
      has_changed |= JoinEach(state, EntryExposure(entry, min_cell, found).Run(state));
  }
  return found;
}

}  // namespace tributary::ir
