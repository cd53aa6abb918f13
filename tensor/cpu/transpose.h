#ifndef TRIBUTARY_TENSOR_CPU_TRANSPOSE_H_
#define TRIBUTARY_TENSOR_CPU_TRANSPOSE_H_

#include <cstdint>

namespace tributary {

// Copies a matrix of `rows` by `columns` to its transpose. Each stride leads from a row to the
// next.
void TransposeFloats(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                     int64_t rows, int64_t columns);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_TRANSPOSE_H_
