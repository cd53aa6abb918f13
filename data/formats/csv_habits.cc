#include "data/formats/csv_habits.h"

#include <algorithm>
#include <string>

#include "data/formats/csv_records.h"

namespace tributary {
namespace {

// This many rows are enough to show whether a file's writer quotes every text.
constexpr int64_t kRowsThatShowQuoting = 1000;

}  // namespace

std::vector<bool> FindQuotedColumns(const TableText& table) {
  const auto& [text, first_row, layout] = table;
  std::vector<bool> quoted(layout.names.size(), true);
  const std::string need_quotes = {layout.delimiter, '"', '\r', '\n'};
  const CellParser parser({}, layout.delimiter);
  bool has_needless_quotes = false;
  const auto look = [&](const Record& record) {
    if (record.row < layout.header_row) return true;
    for (size_t i = 0; i < std::min(quoted.size(), record.cells.size()); ++i) {
      const Cell& cell = record.cells[i];
      if (cell.quoted) {
        has_needless_quotes |= !cell.text.empty() && Trim(cell.text) == cell.text &&
                               cell.text.find_first_of(need_quotes) == std::string_view::npos;
      } else if (quoted[i] && record.row > layout.header_row &&
                 !parser.IsMissingNumber(cell.text)) {
        quoted[i] = parser.Classify(cell.text) != kText;
      }
    }
    return !has_needless_quotes || record.row < layout.header_row + kRowsThatShowQuoting;
  };
  if (text.find('"') != std::string_view::npos)
    ForEachRecord(text, layout.delimiter, first_row, look).IgnoreError();
  if (!has_needless_quotes) quoted.assign(quoted.size(), false);
  return quoted;
}

DecimalMarks FindDecimalMarks(const TableText& table) {
  DecimalMarks marks;
  ForEachRecord(table.text, table.layout.delimiter, table.first_row, [&](const Record& record) {
    if (record.row <= table.layout.header_row) return true;
    for (const Cell& cell : record.cells) marks.Add(Trim(cell.text));
    return !marks.has_comma;
  }).IgnoreError();
  return marks;
}

DayOrder FindDayOrder(const TableText& table, size_t column) {
  DayOrder order;
  ForEachRecord(table.text, table.layout.delimiter, table.first_row, [&](const Record& record) {
    if (record.row > table.layout.header_row && column < record.cells.size())
      order.Add(WrittenDate::Parse(Trim(record.cells[column].text)));
    return true;
  }).IgnoreError();
  return order;
}

}  // namespace tributary
