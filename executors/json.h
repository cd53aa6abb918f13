#ifndef TRIBUTARY_EXECUTORS_JSON_H_
#define TRIBUTARY_EXECUTORS_JSON_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "executors/value.h"

// Arguments and results as JSON. A tensor is a number or nested lists, a struct a list or, if it
// has names, an object, and a sequence or a value for each client a list. Floats that are not
// finite are the strings "NaN", "Infinity" and "-Infinity".
namespace tributary {

// Refuses text that is not a value of `type`, naming the place in it.
absl::StatusOr<PlacedValues> FromJson(std::string_view text, const ir::Type& type);

// On one line.
std::string ToJson(std::span<const PlacedValue> values, const ir::Type& type);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_JSON_H_
