#include "tensor/cpu/bins.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <span>

namespace tributary {
namespace {

// Unsigned lanes wrap around, as integer arrays do.
using Pair = uint64_t __attribute__((vector_size(16), aligned(8), may_alias));

// The rows of a group lie far apart, so each is fetched this many rows before its turn.
constexpr int64_t kAhead = 12;

struct Shape {
  int64_t groups, columns, bins, entries, entries_per_row;
};

// Sorts the entries by their groups, so that one group's histogram stays in the cache while it is
// filled. Afterwards, ends[g] is where the entries of group g end in `order`.
void SortByGroup(const Shape& shape, const int64_t* groups, int64_t* ends, int64_t* order) {
  // Skipped entries form a last group, which spares both loops a branch that is hard to predict.
  const auto group_of = [&](int64_t entry) {
    return std::min<uint64_t>(groups[entry], shape.groups);
  };
  std::fill_n(ends, shape.groups + 1, 0);
  for (int64_t entry = 0; entry < shape.entries; ++entry) ++ends[group_of(entry)];
  std::exclusive_scan(ends, ends + shape.groups + 1, ends, int64_t{0});
  for (int64_t entry = 0; entry < shape.entries; ++entry) order[ends[group_of(entry)]++] = entry;
}

template <bool kHasEveryBin>
void Fill(const Shape shape, std::span<const int64_t> entries, const uint8_t* bins,
          const Pair* values, Pair* histogram) {
  const auto row_of = [&](int64_t entry) {
    return bins +
           (shape.entries_per_row == 1 ? entry : entry / shape.entries_per_row) * shape.columns;
  };
  for (int64_t i = 0; i < std::ssize(entries); ++i) {
    const int64_t later = entries[std::min(i + kAhead, std::ssize(entries) - 1)];
    __builtin_prefetch(row_of(later));
    __builtin_prefetch(row_of(later) + shape.columns - 1);
    __builtin_prefetch(values + later);
    const uint8_t* const row = row_of(entries[i]);
    const Pair value = values[entries[i]];
    Pair* line = histogram;
#pragma GCC unroll 4
    for (int64_t column = 0; column < shape.columns; ++column) {
      if (kHasEveryBin || row[column] < shape.bins) line[row[column]] += value;
      line += kHasEveryBin ? 256 : shape.bins;
    }
  }
}

}  // namespace

Kernel AddToBinsKernel(const OpSite& site) {
  const Dims& totals = site.dims(0);
  const Shape shape{totals[0], totals[1], totals[2], site.operands[2].size(), site.dims(2)[1]};
  return {[shape](const Buffers& buffers) {
            const int64_t size = shape.columns * shape.bins;
            std::memmove(buffers.output, buffers.inputs[0], shape.groups * size * sizeof(Pair));
            auto* const ends = reinterpret_cast<int64_t*>(buffers.scratch);
            int64_t* const order = ends + shape.groups + 1;
            SortByGroup(shape, buffers.in<int64_t>(2), ends, order);
            const auto fill = shape.bins == 256 ? Fill<true> : Fill<false>;
            for (int64_t group = 0, start = 0; group < shape.groups; start = ends[group++]) {
              fill(shape, {order + start, order + ends[group]}, buffers.in<uint8_t>(1),
                   static_cast<const Pair*>(buffers.inputs[3]),
                   static_cast<Pair*>(buffers.output) + group * size);
            }
          },
          (shape.groups + 1 + shape.entries) * sizeof(int64_t)};
}

}  // namespace tributary
