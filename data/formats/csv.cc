#include "data/formats/csv.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/files/text_file.h"
#include "data/files/utf8.h"
#include "data/formats/csv_habits.h"
#include "data/formats/csv_layout.h"
#include "data/formats/csv_records.h"
#include "data/formats/totals_row.h"
#include "data/table/column_names.h"
#include "data/table/table_builder.h"

namespace tributary {
namespace {

// Pandas writes a list as `[1, 2]`, and an array as `[1 2]`.
void WriteCell(const Cell& cell, CellWriter& writer) {
  const std::string_view text = Trim(cell.text);
  if (writer.wants_text() || !text.starts_with('[') || !text.ends_with(']'))
    return writer.Text(cell.text);
  writer.InList();
  for (const std::string_view item :
       absl::StrSplit(text, absl::ByAnyChar("[], \r\n"), absl::SkipEmpty()))
    writer.Decimal(std::string(item));
}

void WriteSheetCell(const Cell& cell, CellWriter& writer) {
  if (double number = 0; !cell.quoted && absl::SimpleAtod(cell.text, &number))
    return writer.Decimal(std::string(cell.text));
  if (cell.quoted || cell.text != kUncalculated) return WriteCell(cell, writer);
  writer.Refuse("", "is a formula without a value; open the workbook in a spreadsheet and save it");
  writer.Missing();
}

class CsvTable {
 public:
  CsvTable(const Reading& reading, const TableText& table, bool is_sheet)
      : dialect_(reading.description.dialect),
        is_sheet_(is_sheet),
        has_header_(dialect_.columns.empty()),
        table_(table),
        layout_(table.layout),
        named_(layout_.names.size()),
        builder_(reading, layout_.names, named_ > 1 ? layout_.delimiter : ',', layout_.header_row) {
    while (named_ > 0 && layout_.names[named_ - 1].empty()) --named_;
  }

  absl::Status Read() {
    builder_.OnAmbiguousDate([this](size_t column) { return FindDayOrder(table_, column); });
    TRIB_RETURN_IF_ERROR(builder_.Start());
    absl::Status status;
    TRIB_RETURN_IF_ERROR(
        ForEachRecord(table_.text, layout_.delimiter, table_.first_row, [&](const Record& record) {
          status = AddRow(record);
          return status.ok();
        }));
    TRIB_RETURN_IF_ERROR(status);
    TRIB_RETURN_IF_ERROR(builder_.Finish([this] { return FindDecimalMarks(table_); }));
    return CheckNoTotalsRow(table_, is_sheet_ ? Dialect{.decimal = '.'} : dialect_, last_row_,
                            last_kept_row_);
  }

 private:
  absl::Status AddRow(const Record& record) {
    if (record.row <= layout_.header_row || IsEmpty(record)) return absl::OkStatus();
    TRIB_RETURN_IF_ERROR(CheckWidth(record));
    if (RepeatsHeader(record))
      return Refused("row ", record.row,
                     " repeats the header, as in files that were joined; delete it");
    TRIB_ASSIGN_OR_RETURN(const bool is_kept,
                          builder_.AddRow(record.row, [&](size_t column, CellWriter& writer) {
                            const Cell& cell = record.cells[column];
                            const bool may_be_text = writer.wants_text() || writer.is_survey();
                            if (may_be_text && IsBareMissing(cell, column)) return writer.Missing();
                            is_sheet_ ? WriteSheetCell(cell, writer) : WriteCell(cell, writer);
                          }));
    if (record.filled() > 0) last_row_ = record.row;
    if (is_kept) last_kept_row_ = record.row;
    return absl::OkStatus();
  }

  bool IsBareMissing(const Cell& cell, size_t column) {
    if (cell.quoted || !CellParser::IsWordForMissing(cell.text)) return false;
    if (!quoted_columns_) quoted_columns_ = FindQuotedColumns(table_);
    return (*quoted_columns_)[column];
  }

  // Names such as pandas' 0, 1, 2 could well be data.
  bool RepeatsHeader(const Record& record) const {
    const auto names = std::span(layout_.names).first(named_);
    const auto is_word = [](const std::string& name) {
      return std::ranges::any_of(name, absl::ascii_isalpha);
    };
    return named_ > 1 && std::ranges::equal(record.cells.first(named_), names, {}, &Cell::text) &&
           std::ranges::any_of(names, is_word);
  }

  // In a table of one column, writers put "" to tell a missing value from an empty line.
  bool IsEmpty(const Record& record) const {
    return record.filled() == 0 && !(layout_.names.size() == 1 && record.cells.front().quoted);
  }

  absl::Status CheckWidth(const Record& record) const {
    const size_t cells = record.cells.size();
    if (cells == layout_.names.size() || (cells >= named_ && record.filled() <= named_)) {
      return absl::OkStatus();
    }
    std::string_view hint = "a missing value still needs its delimiter";
    if (cells > named_) hint = "a cell that holds the delimiter needs quotes";
    if (!has_header_ && last_row_ == 0)
      hint = "check 'delimiter', or pass over a title with 'skip_rows'";
    return Refused("row ", record.row, " has ", Count(cells, "cell"), ", but ",
                   has_header_ ? "the header" : "'columns'", " has ", named_, "; it starts with ",
                   Quoted(record.cells.front().text), ", and ", hint);
  }

  const Dialect& dialect_;
  const bool is_sheet_;
  const bool has_header_;
  const TableText table_;
  const Layout& layout_;
  // The number of columns up to and including the last one that has a name.
  size_t named_;
  TableBuilder builder_;
  std::optional<std::vector<bool>> quoted_columns_;
  int64_t last_row_ = 0;
  int64_t last_kept_row_ = 0;
};

Dialect OfSheet(Dialect dialect) {
  dialect.delimiter = kSheetDelimiter;
  return dialect;
}

absl::Status ParseTable(std::string_view text, const Reading& reading, bool is_sheet) {
  const Dialect& given = reading.description.dialect;
  const Dialect dialect = is_sheet ? OfSheet(given) : given;
  // Rows are skipped as lines and not as records, so that a title may hold a stray quote.
  int64_t first_row = 1;
  for (; first_row <= dialect.skip_rows.value_or(0) && !text.empty(); ++first_row) {
    text.remove_prefix(text.find_first_of("\r\n"));
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  TRIB_ASSIGN_OR_RETURN(const Layout layout,
                        FindLayout(text, first_row, dialect, RequestsOfFile(reading)));
  return CsvTable(reading, {text, first_row, layout}, is_sheet).Read();
}

}  // namespace

absl::Status ReadCsv(const std::filesystem::path& path, const Reading& reading) {
  TRIB_ASSIGN_OR_RETURN(std::string text, ReadText(path, reading.description.dialect.encoding));
  if (!text.ends_with('\n')) text.push_back('\n');
  return Annotate(ParseTable(text, reading, false), path.string());
}

absl::Status ReadSheetText(std::string_view text, const Reading& reading) {
  return ParseTable(text, reading, true);
}

bool SheetHasColumns(std::string_view text, const Reading& reading) {
  const std::vector<Request> requests = RequestsOfFile(reading);
  const absl::StatusOr<Layout> layout =
      FindLayout(text, 1, OfSheet(reading.description.dialect), requests);
  return layout.ok() && std::ranges::all_of(requests, [&](const Request& request) {
           return FindColumns(layout->names, request, 0).ok();
         });
}

}  // namespace tributary
