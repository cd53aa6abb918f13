#ifndef TRIBUTARY_REPORT_TABLE_H_
#define TRIBUTARY_REPORT_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "report/svg.h"

namespace tributary::report {

// A cell without a value is a NaN.
using Cell = std::variant<double, int64_t, std::string>;

struct Table {
  std::vector<std::string> header;
  std::vector<std::vector<Cell>> rows;
};

// A part of a run's last result, as a page shows it.
struct Exhibit {
  // Where it is in the result, as in `survival.by_arm`. The whole result is called `result`.
  std::string path;
  std::string caption;
  // All of its numbers, with all their digits.
  Table table;
  // What a paper would print, if that is not `table`.
  std::optional<Table> summary;
  std::optional<Drawing> drawing;
};

// With five significant digits, unless it is whole.
std::string FormatNumber(double value);
// With two significant digits. One that is too small for a float64 is never shown as 0.
std::string FormatPValue(double value);
// The text of a cell in a column of that name, for a page.
std::string Shown(const Cell& cell, std::string_view column);

// A spreadsheet takes a cell that starts with certain signs for a formula, or takes its quotes off
// first. This puts an apostrophe before such a text. A negative number needs none.
std::string AsSpreadsheetText(std::string_view text);

std::string AsCsv(const Table& table);
// An object with the lists "header" and "rows". A NaN is null, and infinity is ["inf"].
std::string AsJson(const Table& table);

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_TABLE_H_
