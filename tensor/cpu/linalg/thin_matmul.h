#ifndef TRIBUTARY_TENSOR_CPU_LINALG_THIN_MATMUL_H_
#define TRIBUTARY_TENSOR_CPU_LINALG_THIN_MATMUL_H_

#include <cstdint>

// Products of floats that read their operands where they lie. With a short side, as a small batch
// gives, packing them would cost as much as the arithmetic.
namespace tributary {

// The product of an m×k and a k×n matrix, either of which may be stored transposed. No side is
// empty.
struct ProductShape {
  int64_t m, k, n;
  bool transpose_a, transpose_b;
};

// What is stored in place of a product: `base + scale * product`, rounded as those two ops round.
// `base` may be the result's own memory.
template <typename T>
struct Update {
  const T* base = nullptr;
  T scale = 1;
};

// Whether MultiplyThin supports the shape. It refuses only some with both operands transposed.
bool HasThinKernel(const ProductShape& shape);
// Whether MultiplyThin is also faster than a kernel that packs its operands.
bool IsThin(const ProductShape& shape);

void MultiplyThin(const ProductShape& shape, const float* a, const float* b, float* c,
                  Update<float> update = {});
void MultiplyThin(const ProductShape& shape, const double* a, const double* b, double* c,
                  Update<double> update = {});

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_LINALG_THIN_MATMUL_H_
