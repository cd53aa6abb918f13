#include "report/json_values.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tributary::report {

bool IsNumber(const Json& value) {
  return value.is_number() || value == "NaN" || value == "Infinity" || value == "-Infinity";
}

double NumberOf(const Json& value) {
  if (value.is_number()) return value.get<double>();
  return value == "Infinity" ? HUGE_VAL : value == "-Infinity" ? -HUGE_VAL : std::nan("");
}

std::vector<double> NumbersOf(const Json& list) {
  std::vector<double> numbers;
  for (const Json& item : list) numbers.push_back(NumberOf(item));
  return numbers;
}

std::string Shown(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_float()) return FormatNumber(value.get<double>());
  if (!value.is_structured()) return value.dump();
  std::vector<std::string> items;
  for (const auto& [key, item] : value.items()) {
    if (items.size() == kMostListed) {
      items.push_back(absl::StrCat("and ", value.size() - kMostListed, " more"));
      break;
    }
    items.push_back((value.is_object() ? key + ": " : "") +
                    (item.is_structured() ? "[" + Shown(item) + "]" : Shown(item)));
  }
  return absl::StrJoin(items, ", ");
}

Cell CellOf(const Json& value) {
  if (value.is_number_integer()) return value.get<int64_t>();
  if (IsNumber(value)) return NumberOf(value);
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string Below(const std::string& path, const std::string& key) {
  return path.empty() ? key : absl::StrCat(path, ".", key);
}

}  // namespace tributary::report
