#include "data/partition/rows.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "tensor/ragged/kind.h"

namespace tributary {
namespace {

bool IsRagged(const Tensor& array) { return array.spec().ragged_depth > 0; }

std::span<const int64_t> OffsetsOf(const Tensor& array) {
  return ragged::PartsOf(array).offsets.values<int64_t>();
}

Tensor Ragged(const Tensor& values, const std::vector<int64_t>& offsets) {
  return ragged::Store(values, Tensor::Of({std::ssize(offsets)}, offsets));
}

}  // namespace

Tensor ValuesOf(const Tensor& array) {
  return IsRagged(array) ? ragged::PartsOf(array).values : array;
}

int64_t BytesOf(const Tensor& array) {
  const Tensor values = ValuesOf(array);
  if (values.dtype() != DType::kString) return values.size() * Width(values.dtype());
  int64_t bytes = values.size() * int64_t{sizeof(int64_t)};
  for (const std::string& text : values.values<std::string>()) bytes += std::ssize(text);
  return bytes;
}

Tensor SliceRows(const Tensor& array, int64_t begin, int64_t end) {
  if (!IsRagged(array)) return array.Rows(begin, end);
  const std::span<const int64_t> all = OffsetsOf(array);
  std::vector<int64_t> offsets;
  for (int64_t row = begin; row <= end; ++row) offsets.push_back(all[row] - all[begin]);
  return Ragged(ValuesOf(array).Rows(all[begin], all[end]), offsets);
}

Tensor TakeRows(const Tensor& array, std::span<const int64_t> rows) {
  if (std::ranges::equal(rows, std::views::iota(int64_t{0}, array.dims()[0]))) return array;
  if (IsRagged(array)) {
    const std::span<const int64_t> all = OffsetsOf(array);
    std::vector<int64_t> values;
    std::vector<int64_t> offsets = {0};
    for (const int64_t row : rows) {
      for (int64_t i = all[row]; i < all[row + 1]; ++i) values.push_back(i);
      offsets.push_back(std::ssize(values));
    }
    return Ragged(TakeRows(ValuesOf(array), values), offsets);
  }
  TensorSpec spec = array.spec();
  spec.dims[0] = std::ssize(rows);
  const int64_t width = Product(std::span(spec.dims).subspan(1));
  Tensor taken = Tensor::Allocate(spec);
  VisitDType(spec.dtype, [&]<typename T>() {
    T* out = taken.mutable_data<T>();
    for (const int64_t row : rows) out = std::copy_n(array.data<T>() + row * width, width, out);
  });
  return taken;
}

Tensor JoinRows(const Tensors& parts) {
  if (parts.size() == 1) return parts.front();
  if (IsRagged(parts.front())) {
    Tensors values;
    std::vector<int64_t> offsets = {0};
    for (const Tensor& part : parts) {
      values.push_back(ValuesOf(part));
      const int64_t before = offsets.back();
      for (const int64_t end : OffsetsOf(part).subspan(1)) offsets.push_back(before + end);
    }
    return Ragged(JoinRows(values), offsets);
  }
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

int64_t RowBuffer::size() const {
  return static_cast<int64_t>(dtype == DType::kString ? strings.size()
                                                      : numbers.size() / Width(dtype));
}

void RowBuffer::Truncate(int64_t elements) {
  if (dtype == DType::kString) return strings.resize(elements);
  numbers.resize(elements * Width(dtype));
}

Tensor RowBuffer::Release(const TensorSpec& spec) {
  const bool is_ragged = spec.ragged_depth > 0;
  Dims dims(spec.dims.begin() + spec.ragged_depth, spec.dims.end());
  const int64_t width = std::max<int64_t>(Product(std::span(dims).subspan(1)), 1);
  dims[0] = is_ragged ? size() / width : std::ssize(ends);
  Tensor values = Tensor::Allocate({dtype, dims});
  if (dtype == DType::kString) {
    std::ranges::move(strings, values.mutable_data<std::string>());
  } else {
    std::ranges::copy(numbers, values.mutable_data<char>());
  }
  Truncate(0);
  std::vector<int64_t> offsets = std::exchange(ends, {});
  if (!is_ragged) return values;
  offsets.insert(offsets.begin(), 0);
  for (int64_t& offset : offsets) offset /= width;
  return Ragged(values, offsets);
}

}  // namespace tributary
