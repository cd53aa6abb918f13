#include "report/table.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "nlohmann/json.hpp"
#include "tensor/storage/format.h"

namespace tributary::report {
namespace {

std::string CsvText(const Cell& cell) {
  if (const auto* const number = std::get_if<double>(&cell))
    return std::isnan(*number) ? "" : FloatRepr(*number);
  if (const auto* const whole = std::get_if<int64_t>(&cell)) return absl::StrCat(*whole);
  const std::string text = AsSpreadsheetText(std::get<std::string>(cell));
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

}  // namespace

std::string FormatNumber(double value) {
  const bool is_whole = std::abs(value) < 1e15 && value == std::round(value);
  return is_whole ? absl::StrFormat("%.0f", value + 0.0) : absl::StrFormat("%.5g", value);
}

std::string FormatPValue(double value) {
  if (std::isnan(value)) return "";
  if (value < 1e-300) return "< 1e-300";
  if (value < 1e-3) return absl::StrFormat("%.1e", value);
  // A value such as 0.0496 must not read as 0.050.
  return absl::StrFormat("%#.*g", value >= 0.045 && value < 0.055 ? 3 : 2, value);
}

std::string Shown(const Cell& cell, std::string_view column) {
  if (const auto* const number = std::get_if<double>(&cell)) {
    const bool is_p_value = column.ends_with("p_value") || column.ends_with("p_values");
    return is_p_value && *number >= 0 ? FormatPValue(*number)
           : std::isnan(*number)      ? "NaN"
                                      : FormatNumber(*number);
  }
  const auto* const whole = std::get_if<int64_t>(&cell);
  return whole != nullptr ? absl::StrCat(*whole) : std::get<std::string>(cell);
}

std::string AsSpreadsheetText(std::string_view text) {
  const std::string_view bare = absl::StripLeadingAsciiWhitespace(text);
  double number = 0;
  const bool is_number =
      text.starts_with('-') && absl::SimpleAtod(text, &number) && std::isfinite(number);
  const bool is_formula = !is_number && !bare.empty() && absl::StrContains("=+-@\"", bare[0]);
  return absl::StrCat(is_formula ? "'" : "", text);
}

std::string AsCsv(const Table& table) {
  // The names stand bare unless they need their quotes.
  std::string csv = absl::StrJoin(table.header, ",", [](std::string* out, const std::string& name) {
    const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    *out += !name.empty() && std::ranges::all_of(name, is_plain) ? name : CsvText(name);
  });
  for (const std::vector<Cell>& row : table.rows) {
    csv += "\n";
    csv +=
        absl::StrJoin(row, ",", [](std::string* out, const Cell& cell) { *out += CsvText(cell); });
  }
  return csv + "\n";
}

std::string AsJson(const Table& table) {
  using Json = nlohmann::ordered_json;
  Json rows = Json::array();
  for (const std::vector<Cell>& row : table.rows) {
    Json& cells = rows.emplace_back(Json::array());
    for (const Cell& cell : row) {
      // JSON has no infinity, so a list of one text stands for it.
      const auto* const number = std::get_if<double>(&cell);
      cells.push_back(number != nullptr && std::isinf(*number)
                          ? Json::array({FloatRepr(*number)})
                          : std::visit([](const auto& value) { return Json(value); }, cell));
    }
  }
  return Json{{"header", table.header}, {"rows", std::move(rows)}}.dump();
}

}  // namespace tributary::report
