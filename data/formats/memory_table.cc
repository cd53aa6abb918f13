#include "data/formats/memory_table.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/partition/rows.h"
#include "data/table/table_builder.h"

namespace tributary {
namespace {

absl::StatusOr<int64_t> CountRows(const MemoryTable& table) {
  if (table.columns.empty()) return Refused("it has no column");
  const auto& [first_name, first] = table.columns.front();
  for (const auto& [name, array] : table.columns) {
    if (!array.defined() || array.spec().is_scalar() || array.spec().ragged_depth > 1 ||
        !ValuesOf(array).is_dense()) {
      return Refused("column '", name, "' must be a dense array of rows, or have one ragged axis");
    }
    if (array.dims()[0] != first.dims()[0]) {
      return Refused("'", first_name, "' has ", Count(first.dims()[0], "row"), ", but '", name,
                     "' has ", array.dims()[0]);
    }
  }
  return first.dims()[0];
}

// The column that `request` names if none of its values needs a look, and otherwise no tensor.
Tensor FindReadyColumn(const MemoryTable& table, const Request& request,
                       const Description& description) {
  if (request.role != Request::Role::kField || request.sources.size() != 1 ||
      description.drop_missing || !description.dialect.missing.empty()) {
    return {};
  }
  TensorSpec wanted = request.field.spec;
  wanted.dims[0] = kUnknown;
  for (const auto& [name, array] : table.columns) {
    if (name == request.sources[0] && IsAssignable(wanted, array.spec())) return array;
  }
  return {};
}

void WriteCell(const Tensor& array, int64_t row, CellWriter& writer) {
  if (array.dims().size() > 1) writer.InList();
  const Tensor cell = ValuesOf(SliceRows(array, row, row + 1));
  VisitDType(cell.dtype(), [&]<typename T>() {
    if constexpr (std::is_same_v<T, std::string>) {
      for (const std::string& text : cell.values<T>()) writer.Text(text);
    } else {
      writer.Numbers(cell.values<T>());
    }
  });
}

absl::Status Convert(const MemoryTable& table, int64_t rows, const Reading& reading) {
  std::vector<std::string> names;
  std::vector<Dims> shapes;
  for (const auto& [name, array] : table.columns) {
    names.push_back(name);
    if (array.is_dense()) shapes.emplace_back(array.dims().begin() + 1, array.dims().end());
  }
  // Ragged rows have no one shape, so the cells are then taken as lists of any length.
  if (shapes.size() < names.size()) shapes.clear();
  TableBuilder builder(reading, std::move(names));
  TRIB_RETURN_IF_ERROR(builder.Start(shapes));
  for (int64_t row = 0; row < rows; ++row) {
    const auto write = [&](size_t column, CellWriter& writer) {
      WriteCell(table.columns[column].second, row, writer);
    };
    TRIB_RETURN_IF_ERROR(builder.AddRow(row + 1, write).status());
  }
  return builder.Finish();
}

}  // namespace

absl::Status ReadMemoryTable(const MemoryTable& table, const Reading& reading) {
  TRIB_ASSIGN_OR_RETURN(const int64_t rows, CountRows(table));
  Tensors ready;
  std::vector<Request> others;
  for (const Request& request : reading.requests) {
    ready.push_back(FindReadyColumn(table, request, reading.description));
    if (!ready.back().defined()) others.push_back(request);
  }
  // No row is dropped while a column is ready, so the rows of each batch follow those of the last.
  int64_t done = 0;
  const auto add_ready_columns = [&](Batch batch) {
    const int64_t first = std::exchange(done, done + std::ssize(batch.row_numbers));
    batch.tallies.resize(others.size());
    for (int64_t i = 0; i < std::ssize(ready); ++i) {
      if (!ready[i].defined()) continue;
      batch.arrays.insert(batch.arrays.begin() + i, SliceRows(ready[i], first, done));
      batch.columns.insert(batch.columns.begin() + i, reading.requests[i].sources);
      batch.tallies.emplace(batch.tallies.begin() + i);
    }
    return reading.sink(std::move(batch));
  };
  if (!others.empty())
    return Convert(table, rows, {reading.description, others, add_ready_columns});
  Batch all{.row_numbers = std::vector<int64_t>(rows)};
  std::iota(all.row_numbers.begin(), all.row_numbers.end(), 1);
  return add_ready_columns(std::move(all));
}

}  // namespace tributary
