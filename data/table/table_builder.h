#ifndef TRIBUTARY_DATA_TABLE_TABLE_BUILDER_H_
#define TRIBUTARY_DATA_TABLE_TABLE_BUILDER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "data/table/cell_parser.h"
#include "data/table/cell_writer.h"
#include "data/table/table.h"

namespace tributary {

// Makes the rows of one file into the batches of a Reading. Every reader uses it, so all formats
// agree on names, missing values, conversions and messages.
class TableBuilder {
 public:
  // `names` are the file's own columns. `delimiter` and `header_row` are those of a text table.
  TableBuilder(const Reading& reading, std::vector<std::string> names, char delimiter = ',',
               int64_t header_row = 0);
  TableBuilder(const TableBuilder&) = delete;

  // See CellParser::OnAmbiguousDate.
  void OnAmbiguousDate(std::function<DayOrder(size_t column)> find) {
    parser_.OnAmbiguousDate(std::move(find));
  }

  // Finds the requested columns. `shapes` has that of one cell of each column that declares it.
  absl::Status Start(std::vector<std::optional<Dims>> shapes = {});
  // Returns the positions of the file's own columns that are read, in ascending order.
  std::vector<size_t> Wanted() const;

  using Write = absl::FunctionRef<void(size_t column, CellWriter&)>;
  // Calls `write` for each cell that is read, and returns whether the row was kept.
  absl::StatusOr<bool> AddRow(int64_t number, Write write);
  // Works like AddRow, for a row that has only the distinct columns in `present`. A survey then
  // spends no time on the other columns.
  absl::StatusOr<bool> AddSparseRow(int64_t number, std::span<const size_t> present, Write write);

  absl::Status Finish() {
    return Finish([] { return DecimalMarks(); });
  }
  // `in_all_columns` is as for CellParser::CheckDecimalMark.
  absl::Status Finish(absl::FunctionRef<DecimalMarks()> in_all_columns);

 private:
  void AddAbsentColumns();
  absl::Status FindRules();
  void WriteCells(CellWriter& writer, int64_t number, std::span<const size_t> columns, Write write);
  absl::StatusOr<bool> KeepRow(int64_t number);
  absl::Status EndRow(CellWriter& writer, int64_t number) const;
  absl::Status Flush();

  const Reading& reading_;
  // The file's own columns come first, and then those of folders and the optional ones that it
  // lacks. All rows have the same text in each of those.
  std::vector<std::string> names_;
  const size_t own_columns_;
  std::vector<std::string> folder_texts_;
  std::vector<std::unique_ptr<ColumnRules>> rules_;  // For each column, or null.
  std::vector<std::optional<Dims>> shapes_;
  const int64_t header_row_;
  CellParser parser_;
  std::vector<CellWriter> writers_;
  std::vector<int64_t> row_numbers_;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_TABLE_TABLE_BUILDER_H_
