#ifndef TRIBUTARY_TENSOR_CPU_RECURRENT_BACK_H_
#define TRIBUTARY_TENSOR_CPU_RECURRENT_BACK_H_

#include <array>
#include <cstddef>
#include <cstdint>

// A cell's Back for a whole vector of its elements, in this processor's widest instructions.
namespace tributary::cells {

// Each array has its parts one after another.
template <typename T>
struct BackOperands {
  const T* parts;
  const T* cotangents;
  // These are added to the cotangents of the output and of the memory.
  const T* of_hidden;
  const T* of_memory;
  T* result;
  int64_t width;
};

// It is defined for each cell, with float and with double.
template <typename Cell, typename T>
void BackInVectors(const BackOperands<T>& operands);

// One element of each part.
template <size_t kCount, typename T>
std::array<T, kCount> LoadParts(const T* first, int64_t width) {
  std::array<T, kCount> values;
  for (size_t i = 0; i < kCount; ++i) values[i] = first[i * width];
  return values;
}

template <size_t kCount, typename T>
void StoreParts(const std::array<T, kCount>& values, T* first, int64_t width) {
  for (size_t i = 0; i < kCount; ++i) first[i * width] = values[i];
}

}  // namespace tributary::cells

#endif  // TRIBUTARY_TENSOR_CPU_RECURRENT_BACK_H_
