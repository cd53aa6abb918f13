#include "data/table.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

#include "base/error.h"
#include "base/spelling.h"

namespace tributary {

absl::StatusOr<Dims> FitRows(const Field& field, int64_t rows, const Dims& stored) {
  Dims dims(field.spec.dims.begin() + 1, field.spec.dims.end());
  const int64_t values = Product(stored);
  if (dims.size() == stored.size()) {
    if (std::ranges::equal(dims, stored,
                           [](int64_t a, int64_t b) { return Unify(a, b).has_value(); })) {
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

Tensor JoinRows(const std::vector<Tensor>& parts) {
  if (parts.size() == 1) return parts.front();
  TensorSpec spec = parts.front().spec();
  spec.dims[0] = 0;
  for (const Tensor& part : parts) spec.dims[0] += part.dims()[0];
  Tensor joined = Tensor::Allocate(spec);
  VisitDType(spec.dtype, [&]<typename T>() {
    T* out = joined.mutable_data<T>();
    for (const Tensor& part : parts) out = std::ranges::copy(part.values<T>(), out).out;
  });
  return joined;
}

Tensor TakeRows(const Tensor& array, std::span<const int64_t> rows) {
  if (std::ranges::equal(rows, std::views::iota(int64_t{0}, array.dims()[0]))) return array;
  TensorSpec spec = array.spec();
  spec.dims[0] = rows.size();
  const int64_t width = Product(std::span(spec.dims).subspan(1));
  Tensor taken = Tensor::Allocate(spec);
  VisitDType(spec.dtype, [&]<typename T>() {
    T* out = taken.mutable_data<T>();
    for (const int64_t row : rows) out = std::copy_n(array.data<T>() + row * width, width, out);
  });
  return taken;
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
