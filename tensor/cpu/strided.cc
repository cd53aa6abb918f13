#include "tensor/cpu/strided.h"

#include <algorithm>
#include <array>

namespace tributary {

StridedReader::StridedReader(DType dtype, const Dims& dims, const Dims& strides)
    : read_(VisitDType(dtype, []<typename T>() { return &ReadAs<T>; })) {
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1) continue;
    if (!dims_.empty() && strides_.back() == strides[i] * dims[i]) {
      dims_.back() *= dims[i];
      strides_.back() = strides[i];
    } else {
      dims_.push_back(dims[i]);
      strides_.push_back(strides[i]);
    }
  }
  if (dims_.empty()) dims_ = strides_ = {1};
}

StridedReader StridedReader::Broadcasting(const TensorSpec& source, const Dims& dims) {
  const Dims own = RowMajorStrides(source.dims);
  Dims strides(dims.size(), 0);
  for (int i = 0; i < source.rank(); ++i) {
    if (source.dims[i] != 1) strides[dims.size() - source.rank() + i] = own[i];
  }
  return {source.dtype, dims, strides};
}

template <typename T>
void StridedReader::ReadAs(const StridedReader& self, const void* source, int64_t begin,
                           int64_t count, void* output) {
  const int last = static_cast<int>(self.dims_.size()) - 1;
  const int64_t* const dims = self.dims_.data();
  const int64_t* const strides = self.strides_.data();
  std::array<int64_t, kMaxRank> position{};
  int64_t offset = 0;
  for (int i = last; i >= 0 && begin > 0; --i) {
    position[i] = begin % dims[i];
    begin /= dims[i];
    offset += position[i] * strides[i];
  }
  T* out = static_cast<T*>(output);
  const int64_t stride = strides[last];
  while (count > 0) {
    const T* const in = static_cast<const T*>(source) + offset;
    const int64_t run = std::min(count, dims[last] - position[last]);
    if (stride == 0) {
      std::fill_n(out, run, T(*in));
    } else if (stride == 1) {
      std::copy_n(in, run, out);
    } else {
      for (int64_t i = 0; i < run; ++i) out[i] = in[i * stride];
    }
    out += run;
    count -= run;
    position[last] += run;
    offset += run * stride;
    for (int i = last; i > 0 && position[i] == dims[i]; --i) {
      offset += strides[i - 1] - position[i] * strides[i];
      position[i] = 0;
      ++position[i - 1];
    }
  }
}

Dims RowMajorStrides(const Dims& dims) {
  Dims strides(dims.size(), 1);
  for (size_t i = dims.size(); i-- > 1;) strides[i - 1] = strides[i] * dims[i];
  return strides;
}

AroundAxis::AroundAxis(const Dims& dims, int64_t axis)
    : outer(Product(std::span(dims).first(axis))),
      length(dims[axis]),
      inner(Product(std::span(dims).subspan(axis + 1))) {}

}  // namespace tributary
