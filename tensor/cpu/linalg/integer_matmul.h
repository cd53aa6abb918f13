#ifndef TRIBUTARY_TENSOR_CPU_LINALG_INTEGER_MATMUL_H_
#define TRIBUTARY_TENSOR_CPU_LINALG_INTEGER_MATMUL_H_

#include <cstdint>

namespace tributary {

// Element (i, j) is at `elements[i * row_stride + j * column_stride]`.
struct IntegerMatrix {
  const int64_t* elements;
  int64_t row_stride;
  int64_t column_stride;
};

// Writes the product of an m×k and a k×n matrix, modulo 2^64, to the row-major `result`.
void MultiplyIntegers(IntegerMatrix a, IntegerMatrix b, int64_t m, int64_t k, int64_t n,
                      int64_t* result);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_LINALG_INTEGER_MATMUL_H_
