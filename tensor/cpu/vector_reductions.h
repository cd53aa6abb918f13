#ifndef TRIBUTARY_TENSOR_CPU_VECTOR_REDUCTIONS_H_
#define TRIBUTARY_TENSOR_CPU_VECTOR_REDUCTIONS_H_

#include <cstdint>

// Reductions of float or double in the widest vector instructions that this processor has.
namespace tributary {

template <typename T>
struct VectorReductions {
  static const VectorReductions& Get();

  // Each of these three reduces `count` lines that lie one after another.
  // A sum is pairwise, so that its error grows with the logarithm of `length`.
  void (*sum_lines)(const T* lines, int64_t count, int64_t length, T* sums);
  // A line must not be empty. Its extremes are NaN if it has one.
  void (*max_lines)(const T* lines, int64_t count, int64_t length, T* maxima);
  void (*min_lines)(const T* lines, int64_t count, int64_t length, T* minima);
  // Adds up the first `width` elements of one row or more, in order.
  void (*sum_rows)(const T* rows, int64_t count, int64_t stride, int64_t width, T* sums);
  bool (*all_finite)(const T* values, int64_t count);
};

template <>
const VectorReductions<float>& VectorReductions<float>::Get();
template <>
const VectorReductions<double>& VectorReductions<double>::Get();

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_VECTOR_REDUCTIONS_H_
