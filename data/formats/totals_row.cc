#include "data/formats/totals_row.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "data/files/utf8.h"
#include "data/formats/csv_records.h"
#include "data/table/cell_parser.h"

namespace tributary {
namespace {

// These titles mark a row of totals even if its numbers are counts, or the sums of other rows. Only
// the letters A to Z match in either case.
constexpr std::string_view kTitles[] = {"total",          "totals",
                                        "grand total",    "sum",
                                        "summe",          "gesamt",
                                        "insgesamt",      "gesamtsumme",
                                        "gesamtergebnis", "total général",
                                        "total general",  "total geral",
                                        "totale",         "totale complessivo",
                                        "totaal",         "eindtotaal",
                                        "totalt",         "i alt",
                                        "yhteensä",       "razem",
                                        "celkem",         "összesen",
                                        "Összesen",       "toplam",
                                        "итого",          "Итого",
                                        "ИТОГО",          "всего",
                                        "Всего",          "ВСЕГО",
                                        "Σύνολο",         "合計",
                                        "合计",           "総計",
                                        "总计",           "總計",
                                        "합계",           "المجموع"};

// These are also the names of places and groups, so a row with one must add up too.
constexpr std::string_view kLikelyTitles[] = {"all",   "alle",  "overall", "somme",  "suma",
                                              "summa", "soma",  "somma",   "ukupno", "skupaj",
                                              "spolu", "kokku", "jumla",   "jumlah", "tổng"};

constexpr int kMostFootnotes = 3;
// A row counts as totals once its evidence reaches this score. Each digit of a matching sum scores
// 1.
constexpr int kEnoughEvidence = 4;
// A column is no longer summed once its absolute values add up to this many times its last cell.
// That ends the search of an ordinary table after a few dozen rows.
constexpr double kMostCancellation = 8;

struct Row {
  int64_t number = 0;
  std::vector<std::string> cells;
};

bool HasDigit(std::string_view text) { return std::ranges::any_of(text, absl::ascii_isdigit); }

// Returns the last few records of `text`. A line starts a record if the text from there to the end
// has an even number of quotes.
std::string_view Tail(std::string_view text, char delimiter) {
  const std::string blanks = {delimiter, ' ', '\t', '"', '\r', '\n'};
  size_t start = text.size();
  bool is_in_quotes = false;
  for (int records = 0; start > 0 && records <= kMostFootnotes;) {
    const size_t end = start;
    start = end < 2 ? 0 : text.find_last_of("\r\n", end - 2) + 1;
    const std::string_view line = text.substr(start, end - start);
    is_in_quotes ^= std::ranges::count(line, '"') % 2 != 0;
    records += !is_in_quotes && line.find_first_not_of(blanks) != std::string_view::npos;
  }
  return text.substr(start);
}

bool IsTitle(std::string_view cell) {
  cell = Trim(absl::StripSuffix(cell, ":"));
  return std::ranges::any_of(
      kTitles, [cell](std::string_view title) { return absl::EqualsIgnoreCase(cell, title); });
}

// Whether `cell` could be the title of a row of totals, as "All" and "Total patients" could.
bool IsLikelyTitle(std::string_view cell) {
  const std::string_view word = cell.substr(0, cell.find_first_of(" :,("));
  return IsTitle(cell) || IsTitle(word) ||
         std::ranges::any_of(kLikelyTitles, [word](std::string_view title) {
           return absl::EqualsIgnoreCase(word, title);
         });
}

const std::string& FirstText(const Row& row) {
  return *std::ranges::find_if(row.cells, [](const std::string& cell) { return !cell.empty(); });
}

// Returns the last rows, without footnotes. A footnote is a text in the first column and nothing
// else.
std::vector<Row> LastRows(const TableText& table, int64_t last_row) {
  const bool has_footnotes = table.layout.names.size() > 1;
  std::vector<Row> rows;
  int64_t end = 0;
  const char delimiter = table.layout.delimiter;
  ForEachRecord(Tail(table.text, delimiter), delimiter, 1, [&](const Record& record) {
    if (record.filled() == 0) return true;
    end = record.row;
    if (has_footnotes && record.filled() == 1 && !IsTitle(record.cells[0].text)) return true;
    rows.push_back({record.row});
    for (const Cell& cell : record.cells) rows.back().cells.emplace_back(Trim(cell.text));
    return true;
  }).IgnoreError();
  for (Row& row : rows) row.number += last_row - end;
  std::erase_if(rows, [&](const Row& row) { return row.number <= table.layout.header_row; });
  return rows;
}

// Compares one cell of the last row with the cells above it.
class Column {
 public:
  Column(std::string_view last, const CellParser& parser)
      : parser_(parser), last_text_(last), last_(parser.ToDouble(last).value_or(0)) {
    if (!std::isfinite(last_)) last_ = 0;
    may_be_title_ = !parser.IsMissingNumber(last) && !HasDigit(last) && !parser.ToDouble(last);
  }

  void Add(std::string_view cell) {
    has_blanks_ |= cell.empty();
    if ((last_ == 0 && !may_be_title_) || parser_.IsMissingNumber(cell)) return;
    const std::optional<double> value = parser_.ToDouble(cell);
    may_be_title_ &= value.has_value();
    if (!value) return;
    ++count_;
    addends_ += *value != 0;
    sum_ += *value;
    weight_ += std::abs(*value);
    least_ = std::min(least_, *value);
    greatest_ = std::max(greatest_, *value);
  }

  bool has_number() const { return last_ != 0; }
  bool may_add_up() const { return has_number() && weight_ <= kMostCancellation * std::abs(last_); }
  // Whether the last cell is a word, in a column that has only had numbers so far.
  bool may_be_title() const { return may_be_title_; }
  bool is_title() const { return may_be_title_ && count_ > 1; }
  bool is_only_blank() const { return last_text_.empty() && !has_blanks_; }

  // Scores the last cell. A positive score is evidence for a row of totals, and a negative one
  // against.
  int Evidence(bool has_title) const {
    if (!has_number()) return 0;
    // Values of both signs add up to one of their own size by chance.
    const bool is_largest = std::abs(last_) > std::max(greatest_, -least_);
    const double slack = Rounding() * (std::sqrt(count_) + 1) + 1e-12 * weight_;
    if (addends_ > 1 && (is_largest || has_title) && std::abs(sum_ - last_) <= slack)
      return Digits() + static_cast<int>(std::min<int64_t>(addends_ - 2, 3));
    const bool is_mean =
        least_ < last_ && last_ < greatest_ && std::abs(sum_ / count_ - last_) <= Rounding() + 1e-9;
    return is_mean ? static_cast<int>(has_title) : -1;
  }

 private:
  // A spreadsheet adds the exact values, and saves them as it shows them. Whole numbers are exact.
  double Rounding() const {
    const size_t mark = last_text_.rfind(parser_.decimal_mark());
    if (mark == std::string_view::npos || last_text_.find_first_of("eE") != std::string_view::npos)
      return 0;
    const std::string_view decimals = last_text_.substr(mark + 1);
    if (decimals == "0") return 0;
    return 0.5 * std::pow(10.0, -static_cast<double>(decimals.size()));
  }

  // Counts the significant digits of the last cell, less one if the cell may have been rounded.
  int Digits() const {
    const size_t first = last_text_.find_first_of("123456789");
    const size_t last = last_text_.find_last_of("123456789");
    const auto digits =
        std::ranges::count_if(last_text_.substr(first, last + 1 - first), absl::ascii_isdigit);
    return static_cast<int>(digits) - (Rounding() > 0 ? 1 : 0);
  }

  const CellParser& parser_;
  std::string_view last_text_;
  double last_;
  bool may_be_title_;
  bool has_blanks_ = false;
  int64_t count_ = 0;
  int64_t addends_ = 0;
  double sum_ = 0;
  double weight_ = 0;
  double least_ = INFINITY;
  double greatest_ = -INFINITY;
};

bool IsStillPossible(const std::vector<Column>& columns) {
  // A few sparse columns of a wide table would otherwise keep the search going.
  constexpr int kMostEvidenceOfColumn = 8;
  const auto adding = std::ranges::count_if(columns, &Column::may_add_up);
  const auto others = std::ranges::count_if(columns, &Column::has_number) - adding;
  return kMostEvidenceOfColumn * adding > others ||
         std::ranges::any_of(columns, &Column::may_be_title);
}

bool AddsUp(const TableText& table, const Row& last, char decimal) {
  const CellParser parser({.decimal = decimal}, table.layout.delimiter);
  std::vector<Column> columns;
  columns.reserve(last.cells.size());
  for (const std::string& cell : last.cells) columns.emplace_back(cell, parser);
  int64_t rows = 0;
  bool is_possible = true;
  ForEachRecord(table.text, table.layout.delimiter, table.first_row, [&](const Record& record) {
    if (record.row >= last.number) return false;
    if (record.row <= table.layout.header_row || record.filled() == 0) return true;
    ++rows;
    for (size_t i = 0; i < std::min(columns.size(), record.cells.size()); ++i)
      columns[i].Add(Trim(record.cells[i].text));
    return is_possible = IsStillPossible(columns);
  }).IgnoreError();
  const bool has_title = std::ranges::any_of(columns, &Column::is_title);
  const bool has_label = std::ranges::any_of(
      last.cells, [&](const std::string& cell) { return !parser.ToDouble(cell).has_value(); });
  // The third of three rows of numbers is often the sum of the others, as in 1, 2, 3.
  if (!is_possible || (rows < 3 && !has_label)) return false;
  int evidence = has_title || IsLikelyTitle(FirstText(last)) ? 3
                 : columns[0].is_only_blank()                ? 2
                                                             : 0;
  for (const Column& column : columns) evidence += column.Evidence(has_title);
  return evidence >= kEnoughEvidence;
}

// Returns the characters that may be the decimal mark, judging by `rows`.
std::string MarksOf(const std::vector<Row>& rows, const Dialect& dialect, char delimiter) {
  if (dialect.decimal) return {*dialect.decimal};
  DecimalMarks marks;
  for (const Row& row : rows) {
    for (const std::string& cell : row.cells) marks.Add(cell);
  }
  if (marks.has_comma) return marks.has_point ? ".," : ",";
  return marks.has_point || delimiter == ',' ? "." : ".,";
}

}  // namespace

absl::Status CheckNoTotalsRow(const TableText& table, const Dialect& dialect, int64_t last_row,
                              int64_t last_kept_row) {
  const std::vector<Row> rows = LastRows(table, last_row);
  if (rows.empty()) return absl::OkStatus();
  // A last row that starts with a word may be one of means, below the totals.
  const size_t suspects = rows.size() > 1 && !HasDigit(FirstText(rows.back())) ? 2 : 1;
  const std::string marks = MarksOf(rows, dialect, table.layout.delimiter);
  for (const Row& row : rows) {
    if (&row < &rows[rows.size() - suspects] && !IsLikelyTitle(FirstText(row))) continue;
    const bool is_titled =
        &row == &rows.back() && table.layout.names.size() > 1 && IsTitle(FirstText(row));
    const auto adds_up = [&](char mark) { return AddsUp(table, row, mark); };
    if (row.number > last_kept_row || !(is_titled || std::ranges::any_of(marks, adds_up))) continue;
    return Refused("row ", row.number, row.number == last_row ? ", the last," : "",
                   " looks like a row of totals; it starts with ", Quoted(FirstText(row)),
                   ". Delete it, or move it up if it is data");
  }
  return absl::OkStatus();
}

}  // namespace tributary
