#include "data/inference.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/status_macros.h"
#include "data/memory/memory_table.h"
#include "data/source.h"
#include "data/survey.h"
#include "data/table/column_names.h"

namespace tributary {
namespace {

// Reads only the columns whose type does not say what they hold.
absl::Status TallyMemory(const Description& description, std::vector<ColumnTally>& columns) {
  absl::flat_hash_map<std::string, size_t> positions;
  const auto add = [&](const std::string& name, const Tally& tally) {
    const size_t at = positions.try_emplace(FoldName(name), columns.size()).first->second;
    if (at == columns.size()) columns.push_back({name});
    columns[at].tally.Add(tally);
  };
  for (const MemoryTable& table : *description.tables) {
    TRIB_RETURN_IF_ERROR(CountRows(table).status());
    MemoryTable unread;
    for (const auto& [name, column] : table.columns) {
      const std::optional<Tally> declared = DeclaredTally(column, description);
      add(name, declared.value_or(Tally()));
      if (!declared) unread.columns.emplace_back(name, column);
    }
    if (unread.columns.empty()) continue;
    std::vector<ColumnTally> found;
    const Description part{.tables = std::make_shared<const std::vector<MemoryTable>>(1, unread),
                           .dialect = description.dialect};
    TRIB_RETURN_IF_ERROR(TallyColumns(part, found).status());
    for (const ColumnTally& column : found) add(column.name, column.tally);
  }
  return absl::OkStatus();
}

class Typer {
 public:
  Typer(bool drops_missing, std::optional<DType> floats)
      : drops_missing_(drops_missing), floats_(floats) {}

  InferredField FieldOf(const std::string& name, const Tally& tally) const {
    TensorSpec spec{DTypeOfCells(tally), {kUnknown}};
    if (tally.shape) {
      spec.dims.insert(spec.dims.end(), tally.shape->begin(), tally.shape->end());
    } else if (tally.contents & kList) {
      spec.dims.push_back(tally.shortest == tally.longest ? tally.longest : kUnknown);
    }
    spec.ragged_depth = spec.rank() > 1 && spec.dims[1] == kUnknown;
    return {{name, spec}, spec.dtype == DType::kString ? "" : tally.twins};
  }

  TensorSpec OfSeveral(const std::vector<const Tally*>& tallies) const {
    Tally all;
    int64_t width = 0;
    for (const Tally* const tally : tallies) {
      all.Add(*tally);
      width += tally->shape ? Product(*tally->shape) : std::max<int64_t>(tally->longest, 1);
    }
    // A column of text among numbers is a mistake, which reading it as numbers will point out.
    const bool is_text = std::ranges::all_of(
        tallies, [](const Tally* tally) { return tally->contents & (kText | kString); });
    return {is_text ? DType::kString : Floating(all), {kUnknown, width}};
  }

 private:
  DType Floating(const Tally& tally) const {
    const bool is_narrow = ComputedDType(tally.stored.value_or(DType::kFloat64)) == DType::kFloat32;
    return floats_.value_or(is_narrow ? DType::kFloat32 : DType::kFloat64);
  }

  DType DTypeOfCells(const Tally& tally) const {
    if (tally.contents & (kText | kString) || tally.has_only_labels()) return DType::kString;
    // Long keys would merge as floats, so reading refuses a gap among them.
    const bool has_gaps = (tally.contents & (kMissing | kLong)) == kMissing && !drops_missing_;
    if (has_gaps || (tally.contents & (kFraction | kTime)) ||
        (tally.stored && IsFloating(*tally.stored)))
      return Floating(tally);
    if (tally.stored) return *tally.stored;
    if (tally.contents & kInteger) return DType::kInt64;
    return tally.contents & kTruth ? DType::kBool : Floating(tally);
  }

  bool drops_missing_;
  std::optional<DType> floats_;
};

}  // namespace

absl::StatusOr<std::vector<InferredField>> InferFields(const Description& description,
                                                       std::optional<DType> floats) {
  std::vector<ColumnTally> columns;
  // These keys name columns, so they hold only for a whole table.
  const Dialect& dialect = description.dialect;
  const bool names_columns =
      !dialect.recode.empty() || !dialect.date_formats.empty() || !dialect.optional.empty();
  TRIB_RETURN_IF_ERROR(description.tables && !names_columns
                           ? TallyMemory(description, columns)
                           : TallyColumns(description, columns).status());
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const ColumnTally& column : columns) names.push_back(column.name);

  const Typer typer(description.drop_missing, floats);
  std::vector<InferredField> fields;
  absl::flat_hash_set<std::string> taken = {""};
  for (const std::string& name : description.field_order) {
    Request request = RequestFor(description, Request::Role::kSurvey, {name});
    if (description.has_array_files()) request.sources = {name};
    TRIB_ASSIGN_OR_RETURN(const std::vector<size_t> found, FindColumns(names, request, 0));
    std::vector<const Tally*> tallies;
    for (const size_t column : found) {
      tallies.push_back(&columns[column].tally);
      taken.insert(FoldName(names[column]));
    }
    const bool is_one = found.size() == 1 && !IsPattern(request.sources[0]);
    fields.push_back(is_one ? typer.FieldOf(name, *tallies[0])
                            : InferredField{{name, typer.OfSeveral(tallies)}});
    taken.insert(FoldName(name));
  }
  for (const auto& [name, tally, by_file] : columns) {
    if (!IsPattern(name) && taken.insert(FoldName(name)).second)
      fields.push_back(typer.FieldOf(name, tally));
  }
  return fields;
}

}  // namespace tributary
