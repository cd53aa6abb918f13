#ifndef TRIBUTARY_TENSOR_CPU_STRIDED_H_
#define TRIBUTARY_TENSOR_CPU_STRIDED_H_

#include <cstdint>
#include <span>

#include "tensor/storage/spec.h"

namespace tributary {

// Reads memory as if it had other dimensions and strides: the one loop behind broadcasting,
// transposing and slicing.
class StridedReader {
 public:
  // `strides` are in elements, and may be zero or negative.
  StridedReader(DType dtype, const Dims& dims, const Dims& strides);

  static StridedReader Broadcasting(const TensorSpec& source, const Dims& dims);

  // Copies `count` elements, from row-major position `begin` on.
  void Read(const void* source, int64_t begin, int64_t count, void* output) const {
    read_(*this, source, begin, count, output);
  }

  // Gives where the source has each of some positions, which go from `begin` on in steps of `step`.
  // If there are several, the step must divide both `begin` and the last of dims().
  void FindOffsets(int64_t begin, int64_t step, std::span<int64_t> offsets) const;

  const Dims& dims() const { return dims_; }
  const Dims& strides() const { return strides_; }

 private:
  template <typename T>
  static void ReadAs(const StridedReader& self, const void* source, int64_t begin, int64_t count,
                     void* output);

  // With dimensions of one removed and contiguous neighbours merged. Never empty.
  Dims dims_;
  Dims strides_;
  void (*read_)(const StridedReader&, const void*, int64_t, int64_t, void*);
};

Dims RowMajorStrides(const Dims& dims);

// An array seen as three dimensions around one axis.
struct AroundAxis {
  AroundAxis(const Dims& dims, int64_t axis);

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// Calls `visit(first element, position in a result without the axis)` for each line along it.
template <typename Visit>
void ForEachLine(const AroundAxis& shape, const Visit& visit) {
  for (int64_t row = 0; row < shape.outer; ++row) {
    for (int64_t i = 0; i < shape.inner; ++i) {
      visit(row * shape.length * shape.inner + i, row * shape.inner + i);
    }
  }
}

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_STRIDED_H_
