#ifndef TRIBUTARY_DATA_TABLE_CELL_PARSER_H_
#define TRIBUTARY_DATA_TABLE_CELL_PARSER_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "data/table/table.h"
#include "data/table/written_dates.h"

namespace tributary {

// Whether a point or a comma in `text` could separate thousands.
bool MightBeGrouped(std::string_view text);

// Records which marks a file's numbers prove to be decimal. Both 70,5 and 1.234.567 prove the
// comma.
struct DecimalMarks {
  void Add(std::string_view cell);

  bool has_point = false;
  bool has_comma = false;
};

// Turns the cells of one file into values.
class CellParser {
 public:
  // Where a cell is, for messages.
  struct Place {
    int64_t row;
    std::string_view column;
    size_t column_index;

    std::string Describe(std::string_view text) const;
  };

  // `delimiter` is a comma for any file that has no delimiter.
  CellParser(const Dialect& dialect, char delimiter);

  // `NA` and its like are missing numbers, but ordinary text.
  bool IsMissingText(std::string_view text) const;
  bool IsMissingNumber(std::string_view text) const;
  static bool IsWordForMissing(std::string_view text);

  bool has_text_markers() const { return markers_.size() > numeric_markers_.size(); }
  // A marker is a number that the description's `missing` lists, such as -999.
  bool has_markers() const { return !numeric_markers_.empty(); }
  template <typename Stored>
  bool IsMarker(Stored value) const {
    // A file of float32 values holds the marker rounded to float32.
    using Compared = std::conditional_t<std::is_same_v<Stored, float>, float, double>;
    return std::ranges::any_of(numeric_markers_, [value](double marker) {
      return static_cast<Compared>(marker) == static_cast<Compared>(value);
    });
  }

  char decimal_mark() const { return decimal_.value_or('.'); }

  // Classify requires a trimmed cell that is not missing.
  Contents Classify(std::string_view text) const;
  std::optional<double> ToDouble(std::string_view text) const;

  // Parses a trimmed cell that is not missing. T is the element type of any dtype except string.
  template <typename T>
  absl::StatusOr<T> Parse(std::string_view text, const Place& place) const;

  // Reads a date or a time. It gives none for other text, and refuses a date with two readings.
  absl::StatusOr<std::optional<TimeValue>> ParseTime(std::string_view text,
                                                     const Place& place) const;
  // `find` is called at most once for a column, when that has a date with two readings.
  void OnAmbiguousDate(std::function<DayOrder(size_t column)> find) {
    find_order_ = std::move(find);
  }

  // Records the evidence about the decimal mark in a cell that is read as a number.
  void Witness(std::string_view text, const Place& place);

  // Returns one text for all spellings of a number, and one for all missing values. Any other
  // `text` is returned as it is.
  std::string Label(std::string_view text) const;

  // Refuses a file whose numbers, taken together, leave open which mark is the decimal one.
  // `in_all_columns` is called only if the cells that were read do not settle that.
  absl::Status CheckDecimalMark(absl::FunctionRef<DecimalMarks()> in_all_columns) const;

 private:
  // The first cell with a mark, and whether some cell proves that it does not group thousands.
  struct Evidence {
    std::string first;
    bool proven = false;
  };

  // Where points group thousands, the numbers of a column that are below 1,000 have none.
  struct ColumnEvidence {
    bool has_points = false;
    bool has_small_integers = false;
  };

  // Refuses a number among dates, such as a bare year, and a value that a spreadsheet made a date.
  absl::Status NoteKind(std::string_view text, const Place& place, Contents kind) const;

  // Rewrites a number with a point as its decimal mark, no grouping and no plus sign.
  std::optional<std::string> Normalize(std::string_view text) const;

  std::optional<char> decimal_;
  char delimiter_;
  std::vector<std::string> markers_;
  std::vector<double> numeric_markers_;
  Evidence point_;
  Evidence comma_;
  std::vector<ColumnEvidence> columns_;
  std::string date_format_;
  std::function<DayOrder(size_t column)> find_order_;
  mutable std::map<size_t, DayOrder> orders_;
  mutable std::vector<uint16_t> kinds_;  // By column.
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_TABLE_CELL_PARSER_H_
