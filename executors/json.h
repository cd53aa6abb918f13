#ifndef TRIBUTARY_EXECUTORS_JSON_H_
#define TRIBUTARY_EXECUTORS_JSON_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "executors/typed_value.h"

// Arguments and results as JSON. A tensor is a number or nested lists, a struct a list or, if it
// has names, an object, and a sequence or a value for each client a list. Floats that are not
// finite are the strings "NaN", "Infinity" and "-Infinity".
namespace tributary {

// Refuses text that is not a value of `type`, naming the place in it.
absl::StatusOr<PlacedValues> FromJson(std::string_view text, const ir::Type& type);

// Reads back what ToJson wrote, in which the value of a party is null.
absl::StatusOr<PlacedValues> ResultFromJson(std::string_view text, const ir::Type& type);

// The text is on one line.
std::string ToJson(const TypedValue& value);
std::string ToJson(double number);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_JSON_H_
