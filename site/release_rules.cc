#include "site/release_rules.h"

#include <algorithm>
#include <iterator>

#include "absl/functional/function_ref.h"
#include "base/error.h"
#include "compiler/disclosure/row_flow.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/cells.h"
#include "compiler/ir/group_totals.h"
#include "executors/local/stage_rules.h"

namespace tributary {
namespace {

struct WayOut {
  absl::FunctionRef<bool(const ir::Expr& call)> is_taken_by;
  bool may_be_stored;
};

// Follows the variables that depend on the rows in `raw`, to where one first leaves another way.
std::optional<Location> FindLeak(const ir::Entry& entry, ir::ExprSet raw, const WayOut& way) {
  const auto is_raw = [&raw](const ir::Expr& each) { return raw.contains(each); };
  for (size_t i = 0; i < entry.stages().size(); ++i) {
    for (const auto& [pattern, value] : entry.stages()[i].up_to_merge) {
      if (way.is_taken_by(value) || std::ranges::none_of(ir::FreeVariables(value), is_raw))
        continue;
      const std::optional<ir::IntrinsicId> id = ir::CalledIntrinsic(value);
      if (ir::IsJoint(id) || id == ir::IntrinsicId::kAggregate) return value.location();
      for (const ir::Expr& variable : ir::Leaves(pattern)) raw.insert(variable);
    }
    std::vector<ir::Expr> leaving = entry.traffic(i).released;
    if (!way.may_be_stored) std::ranges::copy(entry.traffic(i).stored, std::back_inserter(leaving));
    const auto found = std::ranges::find_if(leaving, is_raw);
    if (found != leaving.end()) return found->location();
  }
  return std::nullopt;
}

// Gives the entry point's name, and the place.
std::optional<std::string> FindLeak(const Executable& executable, int dataset, const WayOut& way) {
  for (const ir::Entry& entry : executable.program().entries()) {
    ir::ExprSet raw;
    for (const auto& [name, pattern] : entry.parameters()) {
      for (const ir::Expr& variable : ir::Leaves(pattern)) {
        if (executable.DatasetOf(variable) == dataset ||
            (way.may_be_stored && executable.IsClientState(variable)))
          raw.insert(variable);
      }
    }
    if (const std::optional<Location> at = FindLeak(entry, std::move(raw), way))
      return at->known() ? absl::StrCat(entry.name(), ", at ", at->InProgram().ToString(), ",")
                         : entry.name();
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> FindResultForEachClient(const Executable& executable) {
  for (const ir::Entry& entry : executable.program().entries()) {
    const auto reason = [&entry](const Error& cause) {
      return absl::StrCat(entry.name(), " gives the server a value for each client\n",
                          cause.Render());
    };
    for (size_t i = 0; i < entry.stages().size(); ++i) {
      if (!entry.traffic(i).released.empty()) {
        return reason(
            Error(SiteRules::kCode, "this stays apart for each client")
                .At(entry.traffic(i).released.front().location())
                .Help("aggregate it, as tb.federated_sum and the functions of tb.analytics do"));
      }
      for (const auto& [pattern, value] : entry.stages()[i].up_to_merge) {
        if (ir::CalledIntrinsic(value) != ir::IntrinsicId::kCells) continue;
        const ir::CellKind& kind = ir::KindOfCells(ir::ArgumentOf(value));
        if (kind.is_per_client)
          return reason(Error(SiteRules::kCode, kind.subject).At(value.location()).Help(kind.help));
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> FindUngroupedRelease(const Executable& executable, int dataset,
                                                int64_t min_group) {
  const auto is_grouped = [min_group](const ir::Expr& call) {
    return ir::CalledIntrinsic(call) == ir::IntrinsicId::kGroupTotals &&
           ir::MinCountOf(ir::ArgumentOf(call)) >= min_group;
  };
  const std::optional<std::string> where = FindLeak(executable, dataset, {is_grouped, false});
  if (!where) return std::nullopt;
  return absl::StrCat(*where, " may use ", executable.datasets()[dataset].name,
                      " only through tb.analytics.group_by, with suppress=\"site\" and a ",
                      "min_count of at least ", min_group);
}

std::optional<std::string> FindUnmaskedRelease(const Executable& executable, int dataset) {
  const auto is_masked = [](const ir::Expr& call) {
    return ir::CalledIntrinsic(call) == ir::IntrinsicId::kMask && ir::StaticBytes(call.type());
  };
  const std::optional<std::string> where = FindLeak(executable, dataset, {is_masked, true});
  if (!where) return std::nullopt;
  return absl::StrCat(
      *where, " may release what depends on ", executable.datasets()[dataset].name,
      " only in secure sums of a fixed shape, as secure_bound= and secure=True make them");
}

std::optional<std::string> FindNoiselessRelease(const Executable& executable, int dataset) {
  const DatasetParameter& asked = executable.datasets()[dataset];
  for (const Field& field : asked.fields) {
    if (field.spec.is_scalar() || field.spec.dims[0] == kUnknown) continue;
    return absl::StrCat("the field ", field.name, " is ", field.spec,
                        ", which tests how many rows ", asked.name,
                        " has; give it a first dimension of None");
  }
  for (const ir::Entry& entry : executable.program().entries()) {
    for (const ir::Entry::Parameter& parameter : entry.parameters()) {
      if (executable.DatasetOf(parameter.pattern) != dataset) continue;
      const absl::Status verdict =
          Catch(kRefused, [&] { ir::CheckOnlyPrivateSumsSee(entry, parameter); });
      if (!verdict.ok()) {
        return absl::StrCat(asked.name, " has a privacy budget, and ", entry.name(),
                            " would get around it\n", verdict.message());
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> FindSumOverRandomDivision(const Executable& executable, int dataset,
                                                     const Dataset::Metadata& metadata) {
  const std::string& name = executable.datasets()[dataset].name;
  if (!metadata.is_divided_at_random ||
      !ir::FindProtectedParameters(executable.program().entries()).contains(name)) {
    return std::nullopt;
  }
  return absl::StrCat(
      "the program has a private sum over ", name, ", whose rows are divided at random. Removing ",
      "one unit would move others, so its epsilon would not hold\nhelp: the site can give the ",
      "dataset by = \"COLUMN\", an id that a 'split' and the partition iid then follow");
}

}  // namespace tributary
