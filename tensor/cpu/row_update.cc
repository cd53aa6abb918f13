#include "tensor/cpu/row_update.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <span>
#include <utility>

#include "tensor/cpu/movement.h"
#include "tensor/cpu/strided.h"
#include "tensor/cpu/tiling.h"
#include "tensor/cpu/vector_math.h"

namespace tributary {
namespace {

using Pick = std::pair<int64_t, int64_t>;  // A row of the table, and a row of the values.

// Writes the picks of these indices in order. They are first dealt into about as many runs of rows,
// which leaves little to sort.
void SortPicks(std::span<const int64_t> indices, int64_t rows, std::span<Pick> picks,
               int64_t* ends) {
  const int shift = std::bit_width(static_cast<uint64_t>(rows) / (indices.size() + 1));
  const int64_t runs = (rows >> shift) + 1;
  std::fill_n(ends, runs, 0);
  for (const int64_t index : indices) ++ends[CheckedIndex(index, rows) >> shift];
  std::exclusive_scan(ends, ends + runs, ends, int64_t{0});
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    const int64_t row = indices[i] < 0 ? indices[i] + rows : indices[i];
    picks[ends[row >> shift]++] = {row, i};
  }
  for (int64_t run = 0, begin = 0; run < runs; begin = ends[run++]) {
    if (ends[run] - begin > 1) std::sort(picks.begin() + begin, picks.begin() + ends[run]);
  }
}

template <typename T>
class RowUpdate {
 public:
  RowUpdate(const Buffers& buffers, int64_t width, T scale)
      : base_(buffers.in<T>(0)),
        values_(buffers.in<T>(2)),
        out_(buffers.out<T>()),
        width_(width),
        scale_(scale) {}

  // Writes the rows from `begin` up to `end`. `picks` are in order.
  void Write(std::span<const Pick> picks, int64_t begin, int64_t end) const {
    const TileScratch scratch(3 * width_ * sizeof(T));
    T *const zeros = reinterpret_cast<T*>(scratch.get()), *const scales = zeros + width_,
             *const sum = scales + width_;
    std::fill_n(std::fill_n(zeros, width_, T{0}), width_, scale_);
    auto pick = std::ranges::lower_bound(picks, Pick{begin, 0});
    while (pick != picks.end() && pick->first < end) {
      const int64_t row = pick->first;
      WriteUnpicked(std::exchange(begin, row + 1), row);
      for (const T* before = zeros; pick != picks.end() && pick->first == row; ++pick, before = sum)
        Apply(add_, before, values_ + pick->second * width_, sum);
      Apply(multiply_, scales, sum, sum);
      Apply(add_, base_ + row * width_, sum, out_ + row * width_);
    }
    WriteUnpicked(begin, end);
  }

  bool SkipsRows() const { return base_ == out_ && LeavesOtherRows(scale_); }

 private:
  void Apply(SpanKernel kernel, const T* a, const T* b, T* out) const {
    kernel(std::array<const void*, 2>{a, b}.data(), out, width_);
  }

  void WriteUnpicked(int64_t begin, int64_t end) const {
    if (SkipsRows()) return;
    std::transform(base_ + begin * width_, base_ + end * width_, out_ + begin * width_,
                   [nothing = scale_ * T{0}](T x) { return x + nothing; });
  }

  const T* base_;
  const T* values_;
  T* out_;
  int64_t width_;
  T scale_;
  SpanKernel add_ = FindVectorKernel(VectorOp::kAdd, DTypeOf<T>());
  SpanKernel multiply_ = FindVectorKernel(VectorOp::kMultiply, DTypeOf<T>());
};

template <typename T>
Kernel Updating(const OpSite& scatter, bool is_scaled, bool subtracts) {
  const AroundAxis table(scatter.dims(0), 0);
  const int64_t count = scatter.operands[1].size();
  const auto run = [=](const Buffers& buffers) {
    const std::span picks(reinterpret_cast<Pick*>(buffers.scratch), count);
    SortPicks({buffers.in<int64_t>(1), picks.size()}, table.length, picks,
              reinterpret_cast<int64_t*>(picks.data() + count));
    const T scale = is_scaled ? *buffers.in<T>(3) : T{1};
    const RowUpdate<T> update(buffers, table.inner, subtracts ? -scale : scale);
    InRuns(table.length, update.SkipsRows() ? table.length : ItemsPerTile(table.inner), 1,
           [&](int64_t begin, int64_t end) { update.Write(picks, begin, end); });
  };
  return {run, count * sizeof(Pick) + (count + 2) * sizeof(int64_t)};
}

}  // namespace

bool CanUpdateRows(const OpSite& scatter) {
  const DType dtype = scatter.result.dtype;
  // Sorting an index costs about as much as a pass over this many elements.
  constexpr int64_t kElementsOfPick = 128;
  return scatter.operands[1].size() <= scatter.result.size() / kElementsOfPick &&
         scatter.integer(0) == 0 && scatter.flag(1) &&
         (dtype == DType::kFloat32 || dtype == DType::kFloat64);
}

Kernel RowUpdateKernel(const OpSite& scatter, bool is_scaled, bool subtracts) {
  return scatter.result.dtype == DType::kFloat32 ? Updating<float>(scatter, is_scaled, subtracts)
                                                 : Updating<double>(scatter, is_scaled, subtracts);
}

}  // namespace tributary
