#include "tensor/cpu/strided.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "tensor/cpu/float_moves.h"

namespace tributary {
namespace {

// A row-major position, and its offset under other strides.
class Cursor {
 public:
  Cursor(const Dims& dims, const Dims& strides, int64_t begin)
      : last_(static_cast<int>(dims.size()) - 1), dims_(dims.data()), strides_(strides.data()) {
    for (int i = last_; i >= 0; --i) {
      const int64_t rest = begin < dims_[i] ? 0 : begin / dims_[i];
      position_[i] = begin - rest * dims_[i];
      offset_ += position_[i] * strides_[i];
      begin = rest;
    }
  }

  int64_t offset() const { return offset_; }
  // How many places remain on an axis, which is counted from the last.
  int64_t Left(int back) const {
    return back > last_ ? 1 : dims_[last_ - back] - position_[last_ - back];
  }

  // Requires that `count` is at most Left(back).
  void Advance(int back, int64_t count) {
    int axis = last_ - back;
    position_[axis] += count;
    offset_ += count * strides_[axis];
    for (; axis > 0 && position_[axis] == dims_[axis]; --axis) {
      offset_ += strides_[axis - 1] - position_[axis] * strides_[axis];
      position_[axis] = 0;
      ++position_[axis - 1];
    }
  }

 private:
  const int last_;
  const int64_t* const dims_;
  const int64_t* const strides_;
  std::array<int64_t, kMaxRank> position_;
  int64_t offset_ = 0;
};

template <typename T>
void CopyRows(int64_t rows, int64_t columns, const T* in, int64_t row_stride, int64_t stride,
              T* out) {
  if constexpr (std::is_same_v<T, float>) {
    return CopyFloats({1, rows, columns}, in, {0, row_stride, stride}, out, {0, columns, 1});
  }
  for (int64_t row = 0; row < rows; ++row, out += columns) {
    const T* const from = in + row * row_stride;
    if (stride == 0) {
      std::fill_n(out, columns, T(*from));
    } else if (stride == 1) {
      std::copy_n(from, columns, out);
    } else {
      for (int64_t i = 0; i < columns; ++i) out[i] = from[i * stride];
    }
  }
}

}  // namespace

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
  const int64_t width = self.dims_.back(), stride = self.strides_.back();
  const int64_t row_stride = self.dims_.size() > 1 ? self.strides_.end()[-2] : 0;
  T* out = static_cast<T*>(output);
  if (count == 0) return;
  for (Cursor cursor(self.dims_, self.strides_, begin); count > 0;) {
    const int64_t run = std::min(count, cursor.Left(0));
    // Whole rows of the last two dimensions go together.
    const int64_t rows =
        run == width && count >= 2 * run ? std::min(count / run, cursor.Left(1)) : 1;
    CopyRows(rows, run, static_cast<const T*>(source) + cursor.offset(), row_stride, stride, out);
    out += rows * run;
    count -= rows * run;
    rows > 1 ? cursor.Advance(1, rows) : cursor.Advance(0, run);
  }
}

void StridedReader::FindOffsets(int64_t begin, int64_t step, std::span<int64_t> offsets) const {
  Cursor cursor(dims_, strides_, begin);
  for (int64_t& offset : offsets) {
    offset = cursor.offset();
    cursor.Advance(0, step);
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
