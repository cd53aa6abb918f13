#ifndef TRIBUTARY_EXECUTORS_CUDA_KERNELS_LOOP_H_
#define TRIBUTARY_EXECUTORS_CUDA_KERNELS_LOOP_H_

#include "executors/cuda/kernels/arguments.h"

namespace tributary::kernels {

// Sets `out[place(i)]` to `element(i)` for each i below `count`. A thread computes all of its
// elements before it writes any, so that their reads overlap even if `out` is also an operand.
template <typename Element, typename Place, typename T>
void Loop(int count, Element element, Place place, Span<T> out) {
  const int first = blockIdx.x * (kThreads * kLoopElements) + threadIdx.x;
  if (first >= count) return;
  T values[kLoopElements];
#pragma unroll
  for (int j = 0; j < kLoopElements; ++j) {
    const int i = first + j * kThreads;
    values[j] = element(i < count ? i : first);
  }
#pragma unroll
  for (int j = 0; j < kLoopElements; ++j) {
    const int i = first + j * kThreads;
    if (i < count) out[place(i)] = values[j];
  }
}

struct InOrder {
  int operator()(int i) const { return i; }
};

// Each lane copies a few words. Its row has the target's address, the source's, and their number.
inline void CopyWords(const Word* row) {
  const auto count = static_cast<int64_t>(row[2]);
  const Span<Word> to{Locate<Word>(row[0], count), count}, from{Locate<Word>(row[1], count), count};
  for (int i = threadIdx.x; i < count; i += kThreads) to[i] = from[i];
}

}  // namespace tributary::kernels

#endif  // TRIBUTARY_EXECUTORS_CUDA_KERNELS_LOOP_H_
