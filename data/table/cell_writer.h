#ifndef TRIBUTARY_DATA_TABLE_CELL_WRITER_H_
#define TRIBUTARY_DATA_TABLE_CELL_WRITER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "data/partition/rows.h"
#include "data/table/cell_parser.h"
#include "data/table/recoding.h"
#include "data/table/table.h"
#include "data/table/times.h"

namespace tributary {

// What a dataset's keys say of one column.
struct ColumnRules {
  std::optional<Recoding> recoding;
  std::string date_format;
};

// Takes the values of one cell, which may be a list of them, and converts them for one request.
class CellWriter {
 public:
  void Missing();
  // Takes text as a person typed it, which may spell a number or a missing value.
  void Text(std::string_view text);
  // Takes the same from a format that tells text from numbers.
  void String(std::string_view text);
  // Takes a number that is written with a decimal point, whatever the dataset's own decimal mark
  // is.
  void Decimal(std::string text);
  void Time(const TimeValue& time);
  // Takes a code that has a label. A string field gets the label, and any other the code.
  void Labelled(double code, std::string_view label);
  void Labelled(std::string_view code, std::string_view label);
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

  // These two write the cell if its column's rules cover it, and return whether they did.
  bool AddByRules(std::string_view text);
  bool AddRecoded(const std::string* text);
  void AddDecimal(std::string text);
  void AddTime(const TimeValue& time);
  void NoteValue(std::string_view level, std::optional<double> number);
  void Absent(std::string_view text);
  void AddString(std::string_view text);
  // Returns whether the text was read as a number.
  bool AddText(std::string_view text);
  void NoteSpelling(std::string_view number);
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
  // It also has, for each column, the first spelling of each number.
  std::vector<absl::flat_hash_map<double, std::string>> spellings_;
  int64_t text_bytes_ = 0;  // The total length of the strings in `buffer_`.
  // The spec of the resulting arrays. It is unknown until a row has shown how long its lists are.
  std::optional<TensorSpec> spec_;

  CellParser::Place place_;
  const ColumnRules* rules_ = nullptr;  // It is null if the current column has none.
  // These three describe the current cell. Only a survey keeps the last two.
  uint16_t contents_ = 0;  // Its Contents bits.
  int64_t values_ = 0;
  std::optional<DType> stored_;
  // These two describe the current row.
  bool is_incomplete_ = false;
  absl::Status fault_;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_TABLE_CELL_WRITER_H_
