#ifndef TRIBUTARY_DATA_TABLE_TABLE_BUILDER_H_
#define TRIBUTARY_DATA_TABLE_TABLE_BUILDER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "data/partition/rows.h"
#include "data/table/cell_parser.h"
#include "data/table/table.h"
#include "data/table/times.h"

namespace tributary {

// Takes the values of one cell, which may be a list of them, and converts them for one request.
class CellWriter {
 public:
  void Missing();
  // As a person typed it, so it may be a number, or stand for none.
  void Text(std::string_view text);
  // A number with a decimal point, whatever mark the dataset's text has.
  void Decimal(std::string text);
  void Time(const TimeValue& time);
  // `Stored` is bool, float, double, or an integer of any width.
  template <typename Stored>
  void Numbers(std::span<const Stored> values);
  template <typename Stored>
  void Number(Stored value) {
    Numbers<Stored>({&value, 1});
  }
  // Says that the values come from a list, which may be empty.
  void InList() { contents_ |= kList; }
  void Refuse(std::string_view text, std::string_view fault);

  bool wants_text() const { return buffer_.dtype == DType::kString; }
  bool is_survey() const { return request_.role == Request::Role::kSurvey; }

 private:
  friend class TableBuilder;

  CellWriter(const Request& request, CellParser& parser)
      : request_(request), parser_(parser), buffer_{request.field.spec.dtype} {}

  void Absent(std::string_view text);
  void AddString(std::string_view text);
  // Gives whether the text was read as a number.
  bool AddText(std::string_view text);
  template <typename Stored>
  void AddNumber(Stored value);
  template <typename T>
  void Add(T value);

  const Request& request_;
  CellParser& parser_;
  RowBuffer buffer_;
  std::vector<size_t> columns_;
  // A survey has one for each column of the file, and uses those of `columns_`.
  std::vector<Tally> tallies_;
  int64_t text_bytes_ = 0;  // In the buffer.
  // Of the arrays. Not known until a row has shown how long its lists are.
  std::optional<TensorSpec> spec_;

  CellParser::Place place_;
  uint8_t contents_ = 0;  // Of the cell.
  // Of the row.
  bool is_incomplete_ = false;
  absl::Status fault_;
};

// Makes the rows of one file into the batches of a Reading. It knows nothing of formats, so all
// agree on names, missing values, conversions and messages.
class TableBuilder {
 public:
  // `names` are the file's own columns. `delimiter` and `header_row` are those of a text table.
  TableBuilder(const Reading& reading, std::vector<std::string> names, char delimiter = ',',
               int64_t header_row = 0);
  TableBuilder(const TableBuilder&) = delete;

  // Finds the columns. `shapes` has that of a row of each, for a format that declares them.
  absl::Status Start(std::span<const Dims> shapes = {});
  // The file's own columns that are read, in order.
  std::vector<size_t> Wanted() const;

  using Write = absl::FunctionRef<void(size_t column, CellWriter&)>;
  // `write` is called for each cell that is read. Gives whether the row was kept.
  absl::StatusOr<bool> AddRow(int64_t number, Write write);
  // The same for a row that lacks all but the distinct columns in `present`. A survey then takes no
  // time over the others.
  absl::StatusOr<bool> AddSparseRow(int64_t number, std::span<const size_t> present, Write write);

  absl::Status Finish() {
    return Finish([] { return DecimalMarks(); });
  }
  // `in_all_columns` is as for CellParser::CheckDecimalMark.
  absl::Status Finish(absl::FunctionRef<DecimalMarks()> in_all_columns);

 private:
  void AddFolderColumns();
  void WriteCells(CellWriter& writer, int64_t number, std::span<const size_t> columns, Write write);
  absl::StatusOr<bool> KeepRow(int64_t number);
  absl::Status EndRow(CellWriter& writer, int64_t number) const;
  absl::Status Flush();

  const Reading& reading_;
  // The file's own columns come first, and then those of `folder_texts_`.
  std::vector<std::string> names_;
  const size_t own_columns_;
  std::vector<std::string> folder_texts_;
  const int64_t header_row_;
  CellParser parser_;
  std::vector<CellWriter> writers_;
  std::vector<int64_t> row_numbers_;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_TABLE_TABLE_BUILDER_H_
