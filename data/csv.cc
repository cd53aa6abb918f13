#include "data/csv.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/csv_layout.h"
#include "data/csv_records.h"
#include "data/file_content.h"
#include "data/table_builder.h"
#include "data/utf8.h"

namespace tributary {
namespace {

constexpr std::string_view kTotalTitles[] = {"total", "totals", "grand total"};

// Pandas writes a list as `[1, 2]`, and an array as `[1 2]`.
void WriteCell(const Cell& cell, CellWriter& writer) {
  const std::string_view text = Trim(cell.text);
  if (writer.wants_text() || !text.starts_with('[') || !text.ends_with(']'))
    return writer.Text(cell.text);
  writer.InList();
  for (const std::string_view item :
       absl::StrSplit(text, absl::ByAnyChar("[], \r\n"), absl::SkipEmpty()))
    writer.Text(item);
}

class CsvTable {
 public:
  CsvTable(const Reading& reading, Layout layout)
      : has_header_(reading.description.dialect.columns.empty()),
        layout_(std::move(layout)),
        named_(layout_.names.size()),
        builder_(reading, layout_.names, layout_.delimiter, layout_.header_row) {
    while (named_ > 0 && layout_.names[named_ - 1].empty()) --named_;
  }

  absl::Status Read(std::string_view text, int64_t first_row) {
    TRIB_RETURN_IF_ERROR(builder_.Start());
    absl::Status status;
    TRIB_RETURN_IF_ERROR(
        ForEachRecord(text, layout_.delimiter, first_row, [&](const Record& record) {
          status = AddRow(record);
          return status.ok();
        }));
    TRIB_RETURN_IF_ERROR(status);
    TRIB_RETURN_IF_ERROR(builder_.Finish());
    if (totals_row_ == 0) return absl::OkStatus();
    return Refused("row ", totals_row_, ", the last, looks like a row of totals; delete it, or ",
                   "move it up if it is data");
  }

 private:
  absl::Status AddRow(const Record& record) {
    if (record.row <= layout_.header_row || IsEmpty(record)) return absl::OkStatus();
    TRIB_RETURN_IF_ERROR(CheckWidth(record));
    TRIB_ASSIGN_OR_RETURN(const bool is_kept,
                          builder_.AddRow(record.row, [&](size_t column, CellWriter& writer) {
                            WriteCell(record.cells[column], writer);
                          }));
    has_rows_ = true;
    totals_row_ = is_kept && named_ > 1 && IsTitledTotal(record) ? record.row : 0;
    return absl::OkStatus();
  }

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
    std::string_view hint = "a missing value still needs its delimiter";
    if (cells > named_) hint = "a cell that holds the delimiter needs quotes";
    if (!has_header_ && !has_rows_)
      hint = "check 'delimiter', or pass over a title with 'skip_rows'";
    return Refused("row ", record.row, " has ", Count(cells, "cell"), ", but ",
                   has_header_ ? "the header" : "'columns'", " has ", named_, "; it starts with ",
                   Quoted(record.cells.front().text), ", and ", hint);
  }

  const bool has_header_;
  const Layout layout_;
  // How many columns there are up to the last that has a name.
  size_t named_;
  TableBuilder builder_;
  bool has_rows_ = false;
  // The latest row, if it looks like totals.
  int64_t totals_row_ = 0;
};

absl::Status ParseTable(std::string_view text, const Reading& reading) {
  const Dialect& dialect = reading.description.dialect;
  // By lines rather than records, so that a title may hold a stray quote.
  int64_t first_row = 1;
  for (; first_row <= dialect.skip_rows.value_or(0) && !text.empty(); ++first_row) {
    text.remove_prefix(text.find_first_of("\r\n"));
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  TRIB_ASSIGN_OR_RETURN(Layout layout, FindLayout(text, first_row, dialect, reading.requests));
  return CsvTable(reading, std::move(layout)).Read(text, first_row);
}

}  // namespace

absl::Status ReadCsv(const std::filesystem::path& path, const Reading& reading) {
  TRIB_ASSIGN_OR_RETURN(std::string text, ReadText(path, reading.description.dialect.encoding));
  if (!text.ends_with('\n')) text.push_back('\n');
  return Annotate(ParseTable(text, reading), path.string());
}

}  // namespace tributary
