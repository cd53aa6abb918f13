#ifndef TRIBUTARY_EXECUTORS_CUDA_KERNELS_ARGUMENTS_H_
#define TRIBUTARY_EXECUTORS_CUDA_KERNELS_ARGUMENTS_H_

#include <cstdint>

#include "executors/cuda/kernels/geometry.h"
#include "executors/cuda/kernels/platform.h"

// How a kernel finds its operands. A launch has a table with a row for each lane, which holds that
// lane's addresses and numbers. The lane is the grid's second dimension.
namespace tributary::kernels {

// The words hold sizes and places, which are the same for all lanes.
template <int kCount>
struct Arguments {
  const Word* Row() const {
    return Locate<const Word>(table + blockIdx.y * width * sizeof(Word), width);
  }

  Word table;
  Word width;
  Word words[kCount];
};

template <typename T>
T FromBits(Word bits) {
  T value;
  memcpy(&value, &bits, sizeof(T));
  return value;
}

template <typename T>
struct Span {
  T& operator[](int64_t position) const {
    CheckBounds(position, size);
    return data[position];
  }

  T* data;
  int64_t size;
};

template <typename T>
Span<T> SpanAt(const Word* row, Word place, int64_t size) {
  return {Locate<T>(row[place >> kColumnShift] + (place & kOffsetMask), size), size};
}

// Divides numbers from 0 to 2^31 by a multiplication (Granlund and Montgomery 1994). The low half
// of the word is the divisor, and the high half its multiplier.
struct Divisor {
  struct Parts {
    int quotient, remainder;
  };

  int value() const { return static_cast<int>(word); }
  int Quotient(int x) const {
    const auto dividend = static_cast<uint32_t>(x);
    return static_cast<int>((__umulhi(dividend, word >> 32) + dividend) >>
                            (32 - __clz(value() - 1)));
  }
  int Remainder(int x) const { return x - Quotient(x) * value(); }
  Parts Split(int x) const { return {Quotient(x), Remainder(x)}; }

  Word word;
};

// Reports an op's failures through its lane's flag, which the host reads later. The first op to
// fail keeps the flag, and of its elements the one with the lowest position.
struct Guard {
  void Raise(int position, int64_t index, int64_t size) const {
    const Word before = atomicCAS(&flag[kCulprit], Word{0}, culprit);
    if (before != 0 && before != culprit) return;
    const Word rank = static_cast<Word>(~position) << 32;
    atomicMax(&flag[kIndexHigh], rank | static_cast<uint32_t>(index >> 32));
    atomicMax(&flag[kIndexLow], rank | static_cast<uint32_t>(index));
    atomicMax(&flag[kSizeHigh], rank | static_cast<uint32_t>(size >> 32));
    atomicMax(&flag[kSizeLow], rank | static_cast<uint32_t>(size));
  }

  // Returns where `index` points in an axis of `size`, or -1 if it is out of range.
  int64_t Resolve(int position, int64_t index, int64_t size, bool wraps) const {
    if (index >= 0 && index < size) return index;
    if (wraps && index < 0 && size > 0 && index + size >= 0) return index + size;
    Raise(position, index, size);
    return -1;
  }

  bool Ensure(bool condition) const {
    if (!condition) Raise(0, 0, 0);
    return true;
  }

  Span<Word> flag;
  Word culprit;
};

}  // namespace tributary::kernels

#endif  // TRIBUTARY_EXECUTORS_CUDA_KERNELS_ARGUMENTS_H_
