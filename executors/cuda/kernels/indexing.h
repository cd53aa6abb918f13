#ifndef TRIBUTARY_EXECUTORS_CUDA_KERNELS_INDEXING_H_
#define TRIBUTARY_EXECUTORS_CUDA_KERNELS_INDEXING_H_

#include "executors/cuda/kernels/elements.h"

// Gathers and scatters along the middle axis of an array of [outer, length, inner]. What is picked
// has the shape [outer, picked, inner].
namespace tributary::kernels {

struct Picks {
  struct Indices {
    int outer, pick, inner;
  };

  Indices Of(int position) const {
    const Divisor::Parts last = inner.Split(position), first = picked.Split(last.quotient);
    return {first.quotient, first.remainder, last.remainder};
  }
  // The array may be a dataset, and so have more elements than an int can count.
  int64_t InArray(Indices at, int64_t index) const {
    return (at.outer * length + index) * inner.value() + at.inner;
  }

  int64_t length;
  Divisor picked, inner;
};

template <typename T, typename Index>
T Take(Span<const T> x, Index index, Picks picks, Guard guard, int position) {
  const Picks::Indices at = picks.Of(position);
  const int64_t found = guard.Resolve(at.pick, index(at.pick), picks.length, true);
  return found < 0 ? T{} : x[picks.InArray(at, found)];
}

template <typename T>
T Narrow(Span<const T> x, int64_t start, int64_t step, Picks picks, Guard guard, int position) {
  if (guard.Resolve(0, start, picks.length, false) < 0 ||
      guard.Resolve(0, start + (picks.picked.value() - 1) * step, picks.length, false) < 0) {
    return T{};
  }
  const Picks::Indices at = picks.Of(position);
  return x[picks.InArray(at, start + at.pick * step)];
}

// A scatter's key has the index in its high half and the pick in its low half.
inline constexpr uint32_t kBadIndex = ~uint32_t{0};

// One block sorts the keys of its lane, by a bitonic network in which every exchange puts the
// smaller key first. So the keys that would fill up a power of two need not exist.
template <typename Index>
void SortPicks(Index index, int count, int64_t length, Guard guard, Span<Word> keys) {
  for (int pick = threadIdx.x; pick < count; pick += kThreads) {
    const auto found = static_cast<uint32_t>(guard.Resolve(pick, index(pick), length, true));
    keys[pick] = Word{found} << 32 | pick;
  }
  for (int half = 1; half < count; half *= 2) {
    for (int gap = half; gap > 0; gap /= 2) {
      __syncthreads();
      for (int low = threadIdx.x; low < count; low += kThreads) {
        const int high = low ^ (gap == half ? 2 * half - 1 : gap);
        if (high <= low || high >= count || keys[low] < keys[high]) continue;
        const Word larger = keys[low];
        keys[low] = keys[high];
        keys[high] = larger;
      }
    }
  }
}

// The thread at the first of the keys with one index applies all of their values, in the order of
// the picks. So a sum has the CPU's bits, and needs no atomic operation.
template <bool kAdds, typename Value, typename T>
void Scatter(int count, Span<const Word> keys, Value value, Picks picks, Span<T> out) {
  const int position = blockIdx.x * kThreads + threadIdx.x;
  if (position >= count) return;
  const Picks::Indices at = picks.Of(position);
  const Word index = keys[at.pick] >> 32;
  if (index == kBadIndex || (at.pick > 0 && keys[at.pick - 1] >> 32 == index)) return;
  T& target = out[picks.InArray(at, index)];
  T total = target;
  for (int next = at.pick; next < picks.picked.value() && keys[next] >> 32 == index; ++next) {
    const T term = value(position + (static_cast<int>(keys[next]) - at.pick) * picks.inner.value());
    if constexpr (kAdds) {
      total = static_cast<T>(Wrapping(total) + Wrapping(term));
    } else {
      total = term;
    }
  }
  target = total;
}

}  // namespace tributary::kernels

#endif  // TRIBUTARY_EXECUTORS_CUDA_KERNELS_INDEXING_H_
