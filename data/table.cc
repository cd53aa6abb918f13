#include "data/table.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/spelling.h"

namespace tributary {

absl::StatusOr<Dims> FitRows(const Field& field, int64_t rows, const Dims& stored) {
  Dims dims(field.spec.dims.begin() + 1, field.spec.dims.end());
  const int64_t values = Product(stored);
  if (dims.size() == stored.size()) {
    if (CanUnify(dims, stored)) {
      dims = stored;
    } else {
      dims = {kUnknown};
    }
  } else if (const auto open = std::ranges::find(dims, kUnknown); open != dims.end()) {
    *open = 1;
    if (const int64_t rest = Product(dims); rest > 0) *open = values / rest;
  }
  if (Product(dims) != values) {
    return Refused("field '", field.name, "' is ", field.spec, ", but a row has ",
                   stored.size() > 1 ? "the shape " + ToString(stored) : Count(values, "value"));
  }
  dims.insert(dims.begin(), rows);
  return dims;
}

std::string LabelText(double value) {
  // Room for the 324 decimals of the smallest double.
  std::array<char, 400> text;
  // Adding zero turns -0 into 0.
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value + 0.0,
                                     std::chars_format::fixed)
                           .ptr};
}

}  // namespace tributary
