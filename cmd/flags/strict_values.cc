#include "cmd/flags/strict_values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace tributary {
namespace {

// Each returns what is wrong with `text`, or nothing.

std::string CheckWhole(std::string& text) {
  std::string_view digits = text;
  const bool is_negative = absl::ConsumePrefix(&digits, "-");
  if (!is_negative) absl::ConsumePrefix(&digits, "+");
  if (digits.empty() || !std::ranges::all_of(digits, absl::ascii_isdigit))
    return absl::StrCat("'", text, "' is not one whole number in decimal digits");
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size() - 1));
  text = absl::StrCat(is_negative ? "-" : "", digits);
  return "";
}

std::string CheckDecimal(const std::string& text) {
  const std::string digits(absl::StripPrefix(text, "+"));
  const char* const end = digits.data() + digits.size();
  double number = 0;
  const std::from_chars_result read = std::from_chars(digits.data(), end, number);
  if (read.ec == std::errc() && read.ptr == end && std::isfinite(number)) return "";
  return absl::StrCat("'", text, "' is not one decimal number, such as 0.5 or 1e-6");
}

// An empty value is most often a shell variable that was never set.
std::string CheckPresent(const std::string& text) {
  return text.empty() ? "its value is empty" : "";
}

}  // namespace

CLI::Option* TakeWholeNumber(CLI::Option* option) {
  return option->transform(CLI::Validator(CheckWhole, ""));
}

void TakeStrictValues(CLI::App& app) {
  for (CLI::Option* const option : app.get_options()) {
    if (option->get_items_expected_max() == 0) continue;
    const std::string name = option->get_type_name();
    const std::string type = name.substr(0, name.find(':'));
    if (type == "INT" || type == "UINT") TakeWholeNumber(option);
    if (type == "FLOAT" || type == "SECONDS") option->transform(CLI::Validator(CheckDecimal, ""));
    option->transform(CLI::Validator(CheckPresent, ""));
  }
  for (CLI::App* const command : app.get_subcommands({})) TakeStrictValues(*command);
}

}  // namespace tributary
