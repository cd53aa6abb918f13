#ifndef TRIBUTARY_TENSOR_CPU_FLOAT_MOVES_H_
#define TRIBUTARY_TENSOR_CPU_FLOAT_MOVES_H_

#include <cstdint>

// Copies of floats between layouts, in vector instructions. All strides are in elements.
namespace tributary {

// Copies a matrix of `rows` by `columns` to its transpose. Each stride leads from a row to the
// next.
void TransposeFloats(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                     int64_t rows, int64_t columns);

// The extents of a stack of matrices, or its strides.
struct ThreeAxes {
  int64_t planes, rows, columns;
};

// The columns of `to` must have a stride of one.
void CopyFloats(const ThreeAxes& size, const float* from, const ThreeAxes& from_strides, float* to,
                const ThreeAxes& to_strides);

// The same, from `ways` stacks that lie `from_strides.columns` apart. They give their columns in
// turn.
void WeaveFloats(const ThreeAxes& size, int64_t ways, const float* from,
                 const ThreeAxes& from_strides, float* to, const ThreeAxes& to_strides);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_FLOAT_MOVES_H_
