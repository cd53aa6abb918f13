#include "data/memory/memory_table.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "arrow/array/array_base.h"
#include "arrow/chunked_array.h"
#include "arrow/type.h"
#include "arrow/type_traits.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/formats/arrow_cells.h"
#include "data/partition/rows.h"
#include "data/table/column_names.h"
#include "data/table/table_builder.h"
#include "tensor/ragged/kind.h"

namespace tributary {
namespace {

absl::StatusOr<int64_t> CountRows(const std::string& name, const MemoryColumn& column) {
  if (column.cells() != nullptr) return column.cells()->length();
  const Tensor& array = column.array();
  if (!array.defined() || array.spec().is_scalar() || array.spec().ragged_depth > 1 ||
      !ValuesOf(array).is_dense()) {
    return Refused("column '", name, "' must be a dense array of rows, or have one ragged axis");
  }
  return array.dims()[0];
}

// The column that `request` names if none of its values needs a look, and otherwise no tensor.
Tensor FindReadyColumn(const MemoryTable& table, const NameIndex& names, const Request& request,
                       const Description& description) {
  if (request.role != Request::Role::kField || request.sources.size() != 1 ||
      description.drop_missing || description.dialect.changes_values()) {
    return {};
  }
  const std::vector<size_t> found = names.Named(request.sources[0]);
  const Tensor array = found.size() == 1 ? table.columns[found[0]].second.array() : Tensor();
  if (!array.defined()) return {};
  TensorSpec wanted = request.field.spec;
  wanted.dims[0] = kUnknown;
  if (IsAssignable(wanted, array.spec())) return array;
  if (!array.is_dense() || wanted.ragged_depth > 0 || wanted.dtype != array.dtype()) return {};
  const Dims row(array.dims().begin() + 1, array.dims().end());
  const absl::StatusOr<Dims> dims = FitRows(request.field, array.dims()[0], row);
  return dims.ok() ? array.View(array.spec().With(*dims)) : Tensor();
}

// Gives the cells of one column, in the order of the rows.
class Cursor {
 public:
  explicit Cursor(const MemoryColumn& column) : cells_(column.cells()) {
    if (cells_ != nullptr) return;
    const Tensor& array = column.array();
    values_ = ValuesOf(array);
    if (array.spec().ragged_depth > 0) offsets_ = ragged::PartsOf(array).offsets.values<int64_t>();
    width_ = Product(std::span(values_.dims()).subspan(1));
    is_list_ = array.rank() > 1;
  }

  void Write(int64_t row, CellWriter& writer) {
    if (cells_ != nullptr) {
      while (row - chunk_start_ >= cells_->chunk(chunk_)->length())
        chunk_start_ += cells_->chunk(chunk_++)->length();
      return WriteCells(*cells_->chunk(chunk_), row - chunk_start_, row - chunk_start_ + 1, writer);
    }
    if (is_list_) writer.InList();
    const int64_t begin = offsets_.empty() ? row : offsets_[row];
    const int64_t count = offsets_.empty() ? 1 : offsets_[row + 1] - begin;
    VisitDType(values_.dtype(), [&]<typename T>() {
      const std::span<const T> cell(values_.data<T>() + begin * width_, count * width_);
      if constexpr (std::is_same_v<T, std::string>) {
        for (const std::string& text : cell) writer.String(text);
      } else if constexpr (Float16Bits<T>) {
        for (const float number : cell) writer.Number(number);
      } else {
        writer.Numbers(cell);
      }
    });
  }

 private:
  const arrow::ChunkedArray* cells_;
  int chunk_ = 0;
  int64_t chunk_start_ = 0;

  Tensor values_;
  std::span<const int64_t> offsets_;
  int64_t width_ = 1;
  bool is_list_ = false;
};

absl::Status Convert(const MemoryTable& table, std::vector<std::string> names, int64_t rows,
                     const Reading& reading) {
  std::vector<std::optional<Dims>> shapes;
  std::vector<Cursor> cursors;
  for (const auto& [name, column] : table.columns) {
    cursors.emplace_back(column);
    const Tensor& array = column.array();
    shapes.emplace_back();
    if (array.defined() && array.is_dense())
      shapes.back().emplace(array.dims().begin() + 1, array.dims().end());
  }
  TableBuilder builder(reading, std::move(names));
  TRIB_RETURN_IF_ERROR(builder.Start(shapes));
  for (int64_t row = 0; row < rows; ++row) {
    const auto write = [&](size_t column, CellWriter& writer) {
      cursors[column].Write(row, writer);
    };
    TRIB_RETURN_IF_ERROR(builder.AddRow(row + 1, write).status());
  }
  return builder.Finish();
}

// Frees each part as soon as it is copied.
Batch Join(std::vector<Batch> batches) {
  Batch whole = std::move(batches.front());
  const std::span<Batch> rest = std::span(batches).subspan(1);
  for (size_t i = 0; i < whole.arrays.size(); ++i) {
    Tensors parts = {std::move(whole.arrays[i])};
    for (Batch& batch : rest) {
      parts.push_back(std::move(batch.arrays[i]));
      for (size_t column = 0; column < whole.tallies[i].size(); ++column)
        whole.tallies[i][column].Add(batch.tallies[i][column]);
    }
    whole.arrays[i] = JoinRows(parts);
  }
  for (const Batch& batch : rest)
    std::ranges::copy(batch.row_numbers, std::back_inserter(whole.row_numbers));
  return whole;
}

}  // namespace

absl::StatusOr<int64_t> CountRows(const MemoryTable& table) {
  if (table.columns.empty()) return Refused("it has no column");
  const auto& [first_name, first] = table.columns.front();
  TRIB_ASSIGN_OR_RETURN(const int64_t rows, CountRows(first_name, first));
  for (const auto& [name, column] : table.columns) {
    TRIB_ASSIGN_OR_RETURN(const int64_t own, CountRows(name, column));
    if (own != rows)
      return Refused("'", first_name, "' has ", Count(rows, "row"), ", but '", name, "' has ", own);
  }
  return rows;
}

std::optional<Tally> DeclaredTally(const MemoryColumn& column, const Description& description) {
  const bool has_markers = description.dialect.changes_values();
  if (const arrow::ChunkedArray* const cells = column.cells()) {
    const int64_t present = cells->length() - cells->null_count();
    if (has_markers || present == 0) return std::nullopt;
    const auto* categories = dynamic_cast<const arrow::DictionaryType*>(cells->type().get());
    const arrow::Type::type id = (categories ? categories->value_type() : cells->type())->id();
    if (arrow::is_string(id) || id == arrow::Type::STRING_VIEW)
      return Tally{.contents = kString, .present = present};
    if (arrow::is_temporal(id)) return Tally{.contents = kTime, .present = present};
    return std::nullopt;
  }
  const Tensor& array = column.array();
  if (array.rank() == 1 && has_markers) return std::nullopt;
  const bool is_text = array.dtype() == DType::kString;
  Tally tally{.contents = (array.rank() > 1 ? kList : 0) | (is_text ? kString : 0),
              .present = array.dims()[0]};
  if (!is_text) tally.stored = array.dtype();
  tally.shape.emplace(array.dims().begin() + 1, array.dims().end());
  return tally;
}

absl::Status ReadMemoryTable(const MemoryTable& table, const Reading& reading) {
  TRIB_ASSIGN_OR_RETURN(const int64_t rows, CountRows(table));
  std::vector<std::string> names;
  names.reserve(table.columns.size());
  for (const auto& [name, column] : table.columns) names.push_back(name);
  const NameIndex index(names);
  Tensors ready;
  std::vector<Request> others;
  for (const Request& request : reading.requests) {
    ready.push_back(FindReadyColumn(table, index, request, reading.description));
    if (!ready.back().defined()) others.push_back(request);
  }
  Batch whole;
  if (others.empty()) {
    whole.row_numbers.resize(rows);
    std::iota(whole.row_numbers.begin(), whole.row_numbers.end(), 1);
  } else {
    std::vector<Batch> batches;
    const auto keep = [&batches](Batch batch) {
      batches.push_back(std::move(batch));
      return absl::OkStatus();
    };
    TRIB_RETURN_IF_ERROR(
        Convert(table, std::move(names), rows, {reading.description, others, keep}));
    whole = Join(std::move(batches));
  }
  // No row is dropped while a column is ready.
  for (int64_t i = 0; i < std::ssize(ready); ++i) {
    if (!ready[i].defined()) continue;
    whole.arrays.insert(whole.arrays.begin() + i, ready[i]);
    whole.columns.insert(whole.columns.begin() + i, reading.requests[i].sources);
    whole.tallies.emplace(whole.tallies.begin() + i);
  }
  return reading.sink(std::move(whole));
}

}  // namespace tributary
