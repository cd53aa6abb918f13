#include "tensor/cpu/row_update.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "tensor/cpu/movement.h"
#include "tensor/cpu/strided.h"
#include "tensor/cpu/tiling.h"
#include "tensor/cpu/vector_math.h"

namespace tributary {
namespace {

using Pick = std::pair<int64_t, int64_t>;  // A row of the table, and a row of the values.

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
    for (int64_t i = 0; i < count; ++i)
      picks[i] = {CheckedIndex(buffers.in<int64_t>(1)[i], table.length), i};
    std::ranges::sort(picks);
    const T scale = is_scaled ? *buffers.in<T>(3) : T{1};
    const RowUpdate<T> update(buffers, table.inner, subtracts ? -scale : scale);
    InRuns(table.length, update.SkipsRows() ? table.length : ItemsPerTile(table.inner), 1,
           [&](int64_t begin, int64_t end) { update.Write(picks, begin, end); });
  };
  return {run, count * sizeof(Pick)};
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
