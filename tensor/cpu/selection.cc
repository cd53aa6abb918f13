#include "tensor/cpu/selection.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <span>
#include <type_traits>

#include "tensor/cpu/tiling.h"

namespace tributary {
namespace {

// So many columns go through the network side by side.
constexpr int64_t kColumns = 32;

template <typename T>
void Exchange(T* __restrict low, T* __restrict high) {
  for (int64_t i = 0; i < kColumns; ++i) {
    const T a = low[i], b = high[i];
    low[i] = b < a ? b : a;
    high[i] = b < a ? a : b;
  }
}

// Batcher's merge exchange, whose comparisons do not depend on the values.
template <typename T>
void SortByNetwork(T* tile, int64_t rows) {
  const auto half = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(rows)) / 2);
  for (int64_t bit = half; bit > 0; bit /= 2) {
    for (int64_t upper = half, distance = bit, side = 0;;
         distance = upper - bit, upper /= 2, side = bit) {
      for (int64_t i = 0; i + distance < rows; ++i) {
        if ((i & bit) == side) Exchange(tile + i * kColumns, tile + (i + distance) * kColumns);
      }
      if (upper == bit) break;
    }
  }
}

// Each NaN is sorted as an infinity, and then put back at the end of its column.
template <typename T>
void SortTile(const T* from, T* to, int64_t rows, int64_t stride, int64_t columns, T* tile) {
  std::array<int32_t, kColumns> missing{};
  for (int64_t row = 0; row < rows; ++row) {
    T* const line = tile + row * kColumns;
    std::fill(std::copy_n(from + row * stride, columns, line), line + kColumns, T{0});
    for (int64_t i = 0; i < kColumns; ++i) {
      missing[i] += std::isnan(line[i]);
      line[i] = std::isnan(line[i]) ? std::numeric_limits<T>::infinity() : line[i];
    }
  }
  SortByNetwork(tile, rows);
  for (int64_t i = 0; i < columns; ++i) {
    for (int64_t row = rows - missing[i]; row < rows; ++row)
      tile[row * kColumns + i] = std::numeric_limits<T>::quiet_NaN();
  }
  for (int64_t row = 0; row < rows; ++row)
    std::copy_n(tile + row * kColumns, columns, to + row * stride);
}

template <typename T>
Kernel SortColumns(int64_t rows, int64_t columns) {
  const size_t bytes = rows * kColumns * sizeof(T);
  return {[=](const Buffers& buffers) {
            InRunsWithScratch(columns, ItemsPerTile(rows), kColumns, {buffers.scratch, bytes},
                              [&](int64_t begin, int64_t end, std::byte* scratch) {
                                for (int64_t first = begin; first < end; first += kColumns) {
                                  SortTile(buffers.in<T>(0) + first, buffers.out<T>() + first, rows,
                                           columns, std::min(kColumns, end - first),
                                           reinterpret_cast<T*>(scratch));
                                }
                              });
          },
          bytes};
}

// Without its sign, a float's bits are in the order of its magnitude. A count of their leading bits
// leaves few candidates for the last one that is taken.
template <typename T>
Kernel Largest(int64_t size, int64_t count) {
  using Key = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  constexpr int kLeadingBits = 13;
  constexpr int kShift = 8 * sizeof(Key) - 1 - kLeadingBits;
  return {[size, count](const Buffers& buffers) {
            const auto key = [x = buffers.in<T>(0)](int64_t i) {
              constexpr Key kNan = std::bit_cast<Key>(std::numeric_limits<T>::infinity()) + 1;
              return std::min(std::bit_cast<Key>(std::abs(x[i])), kNan);
            };
            std::array<int64_t, 1 << kLeadingBits> counts{};
            for (int64_t i = 0; i < size; ++i) ++counts[key(i) >> kShift];
            Key leading = counts.size() - 1;
            int64_t wanted = count;
            while (counts[leading] < wanted) wanted -= counts[leading--];
            const std::span candidates(reinterpret_cast<Key*>(buffers.scratch), counts[leading]);
            for (int64_t i = 0, next = 0; i < size; ++i) {
              if (key(i) >> kShift == leading) candidates[next++] = key(i);
            }
            std::ranges::nth_element(candidates, candidates.begin() + wanted - 1, std::greater());
            const Key least = candidates[wanted - 1];
            int64_t ties = std::ranges::count(candidates.first(wanted), least);
            for (int64_t i = 0, next = 0; next < count; ++i) {
              buffers.out<int64_t>()[next] = i;
              next += key(i) == least ? ties-- > 0 : key(i) > least;
            }
          },
          size * sizeof(Key)};
}

}  // namespace

Kernel SortColumnsKernel(const OpSite& site) {
  const int64_t rows = site.dims(0)[0];
  const auto make = site.result.dtype == DType::kFloat64 ? SortColumns<double> : SortColumns<float>;
  return make(rows, site.result.size() / rows);
}

Kernel LargestKernel(const OpSite& site) {
  const auto make = site.operands[0].dtype == DType::kFloat64 ? Largest<double> : Largest<float>;
  return make(site.dims(0)[0], site.sizes[0]);
}

}  // namespace tributary
