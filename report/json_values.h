#ifndef TRIBUTARY_REPORT_JSON_VALUES_H_
#define TRIBUTARY_REPORT_JSON_VALUES_H_

#include <string>
#include <vector>

#include "nlohmann/json.hpp"
#include "report/table.h"

// Reads the values of a run's lines, in which a number that is not finite is a text.
namespace tributary::report {

using Json = nlohmann::ordered_json;

// A longer list is shown only in part.
inline constexpr size_t kMostListed = 40;

bool IsNumber(const Json& value);
// Anything but a number gives NaN.
double NumberOf(const Json& value);
std::vector<double> NumbersOf(const Json& list);

// The text of any value, for a page.
std::string Shown(const Json& value);
// A list or an object becomes its JSON.
Cell CellOf(const Json& value);

std::string Below(const std::string& path, const std::string& key);

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_JSON_VALUES_H_
