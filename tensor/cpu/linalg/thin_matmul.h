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

template <typename T>
struct RowsOf {
  T* first;
  int64_t stride;
};

// A k×n matrix of float or double that is stored in the order in which its products read it.
template <typename T>
struct Panels {
  static constexpr int64_t kWidth = 256 / sizeof(T);
  // How many `elements` it needs.
  static int64_t SizeOf(int64_t k, int64_t n) { return (n + kWidth - 1) / kWidth * kWidth * k; }

  // Fills `elements` from the row-major matrix `b`, or from its transpose.
  void Pack(const T* b, bool is_transposed) const;
  // Writes `m` rows of `a`, times this matrix, to `c`. Going `backwards` changes no bits. If every
  // other product does, each starts with what the last one left in the cache.
  void Multiply(RowsOf<const T> a, int64_t m, RowsOf<T> c, bool backwards = false) const;

  T* elements;
  int64_t k, n;
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_LINALG_THIN_MATMUL_H_
