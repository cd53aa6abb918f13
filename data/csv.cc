#include "data/csv.h"

#include <algorithm>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/cell_parser.h"
#include "data/csv_layout.h"
#include "data/csv_records.h"
#include "data/file_content.h"

namespace tributary {
namespace {

using Role = Request::Role;

constexpr std::string_view kDropHint = "; drop_missing = true leaves such rows out";
constexpr std::string_view kTotalTitles[] = {"total", "totals", "grand total"};

// The values of one request, as they are read.
struct Array {
  const Request* request;
  std::vector<size_t> columns;
  Dims dims;
  std::string numbers;
  std::vector<std::string> strings;

  DType dtype() const { return request->field.spec.dtype; }

  Tensor ToTensor(int64_t rows) && {
    dims[0] = rows;
    Tensor tensor = Tensor::Allocate({dtype(), dims});
    if (dtype() == DType::kString) {
      std::ranges::move(strings, tensor.mutable_data<std::string>());
    } else {
      std::ranges::copy(std::exchange(numbers, {}), tensor.mutable_data<char>());
    }
    return tensor;
  }
};

class TableBuilder {
 public:
  TableBuilder(const Description& description, Layout layout)
      : description_(description),
        layout_(std::move(layout)),
        named_(layout_.names.size()),
        parser_(description.dialect, layout_.delimiter) {
    while (named_ > 0 && layout_.names[named_ - 1].empty()) --named_;
  }

  absl::Status AddRequest(const Request& request) {
    TRIB_ASSIGN_OR_RETURN(std::vector<size_t> columns, FindColumns(layout_, request));
    const int64_t width = columns.size();
    if (request.role != Role::kField && width > 1) {
      return Refused("the partition needs one column, but '", request.field.name, "' has ", width);
    }
    absl::StatusOr<Dims> dims = FitRows(request.field, 0, {width});
    if (!dims.ok()) return Refused(dims.status().message(), " for it; 'fields' lists its columns");
    arrays_.push_back({&request, std::move(columns), *std::move(dims)});
    return absl::OkStatus();
  }

  absl::Status AddRow(const Record& record) {
    if (record.row <= layout_.header_row || IsEmpty(record)) return absl::OkStatus();
    TRIB_RETURN_IF_ERROR(CheckWidth(record));
    totals_row_ = 0;
    if (description_.drop_missing && HasMissing(record)) return absl::OkStatus();
    if (named_ > 1 && IsTitledTotal(record)) totals_row_ = record.row;
    for (Array& array : arrays_) {
      TRIB_RETURN_IF_ERROR(VisitDType(array.dtype(), [&]<typename T>() {
        for (const size_t column : array.columns) {
          TRIB_RETURN_IF_ERROR(
              Append<T>(record.cells[column], {record.row, layout_.names[column]}, array));
        }
        return absl::OkStatus();
      }));
    }
    ++rows_;
    return absl::OkStatus();
  }

  absl::StatusOr<Table> Finish() && {
    TRIB_RETURN_IF_ERROR(parser_.CheckDecimalMark());
    if (totals_row_ > 0) {
      return Refused("row ", totals_row_, ", the last, looks like a row of totals; delete it, or ",
                     "move it up if it is data");
    }
    Table table;
    for (Array& array : arrays_) {
      std::vector<std::string>& names = table.columns.emplace_back();
      for (const size_t column : array.columns) names.push_back(layout_.names[column]);
      table.arrays.push_back(std::move(array).ToTensor(rows_));
    }
    return table;
  }

 private:
  // In a table of one column, writers put "" to tell a missing value from an empty line.
  bool IsEmpty(const Record& record) const {
    return record.filled() == 0 && !(layout_.names.size() == 1 && record.cells.front().quoted);
  }

  // Nothing else gives such a row away when its title is not read as a number.
  static bool IsTitledTotal(const Record& record) {
    const std::string_view title = absl::StripSuffix(record.cells.front().text, ":");
    return std::ranges::any_of(
        kTotalTitles, [&](std::string_view word) { return absl::EqualsIgnoreCase(title, word); });
  }

  absl::Status CheckWidth(const Record& record) const {
    const size_t cells = record.cells.size();
    if (cells == layout_.names.size() || (cells >= named_ && record.filled() <= named_)) {
      return absl::OkStatus();
    }
    const bool has_header = description_.dialect.columns.empty();
    std::string_view hint = "a missing value still needs its delimiter";
    if (cells > named_) hint = "a cell that holds the delimiter needs quotes";
    if (!has_header && rows_ == 0)
      hint = "check 'delimiter', or pass over a title with 'skip_rows'";
    return Refused("row ", record.row, " has ", Count(cells, "cell"), ", but ",
                   has_header ? "the header" : "'columns'", " has ", named_, "; it starts with ",
                   Quoted(record.cells.front().text), ", and ", hint);
  }

  bool IsMissing(const Cell& cell, const Array& array) const {
    const std::string_view text = Trim(cell.text);
    return array.dtype() == DType::kString ? parser_.IsMissingText(text)
                                           : parser_.IsMissingNumber(text);
  }

  bool HasMissing(const Record& record) const {
    return std::ranges::any_of(arrays_, [&](const Array& array) {
      return std::ranges::any_of(
          array.columns, [&](size_t column) { return IsMissing(record.cells[column], array); });
    });
  }

  template <typename T>
  absl::Status Append(const Cell& cell, const CellParser::Place& place, Array& array) {
    if constexpr (std::is_arithmetic_v<T>) {
      const std::string_view text = Trim(cell.text);
      T value = std::numeric_limits<T>::quiet_NaN();
      if (!parser_.IsMissingNumber(text)) {
        TRIB_ASSIGN_OR_RETURN(value, parser_.Parse<T>(text, place));
      } else if (!std::is_floating_point_v<T>) {
        return Refused(place.Describe(text), " is a missing value, which the ", array.dtype(),
                       " of field '", array.request->field.name, "' cannot hold", kDropHint,
                       ", and a float field reads it as NaN");
      }
      array.numbers.append(reinterpret_cast<const char*>(&value), sizeof(value));
    } else {
      TRIB_ASSIGN_OR_RETURN(array.strings.emplace_back(), TextOf(cell, place, array));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> TextOf(const Cell& cell, const CellParser::Place& place,
                                     const Array& array) const {
    const Role role = array.request->role;
    const std::string_view text = role == Role::kField ? cell.text : Trim(cell.text);
    if (IsMissing(cell, array)) {
      if (role == Role::kClient) {
        return Refused(place.Describe(text), " is a missing value, so the row has no client",
                       kDropHint);
      }
      return std::string(Trim(text).empty() ? text : "");
    }
    if (role == Role::kLabel) return parser_.Label(text);
    if (!IsUtf8(text)) {
      return Refused(place.Describe(text),
                     R"( is not UTF-8; set 'encoding', as in encoding = "windows-1252")");
    }
    return std::string(text);
  }

  const Description& description_;
  Layout layout_;
  // How many columns there are up to the last that has a name.
  size_t named_;
  CellParser parser_;
  std::vector<Array> arrays_;
  int64_t rows_ = 0;
  // The latest row, if it looks like totals.
  int64_t totals_row_ = 0;
};

absl::StatusOr<Table> ParseTable(std::string_view text, const Description& description,
                                 std::span<const Request> requests) {
  // By lines rather than records, so that a title may hold a stray quote.
  int64_t first_row = 1;
  for (; first_row <= description.dialect.skip_rows.value_or(0) && !text.empty(); ++first_row) {
    text.remove_prefix(text.find_first_of("\r\n"));
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  TRIB_ASSIGN_OR_RETURN(const Layout layout,
                        FindLayout(text, first_row, description.dialect, requests));
  TableBuilder builder(description, layout);
  for (const Request& request : requests) TRIB_RETURN_IF_ERROR(builder.AddRequest(request));
  absl::Status status;
  TRIB_RETURN_IF_ERROR(ForEachRecord(text, layout.delimiter, first_row, [&](const Record& record) {
    status = builder.AddRow(record);
    return status.ok();
  }));
  TRIB_RETURN_IF_ERROR(status);
  return std::move(builder).Finish();
}

}  // namespace

absl::StatusOr<Table> ReadCsv(const std::filesystem::path& path, const Description& description,
                              std::span<const Request> requests) {
  TRIB_ASSIGN_OR_RETURN(std::string text, ReadText(path, description.dialect.encoding));
  if (!text.ends_with('\n')) text.push_back('\n');
  absl::StatusOr<Table> table = ParseTable(text, description, requests);
  if (!table.ok()) return Annotate(table.status(), path.string());
  return table;
}

}  // namespace tributary
