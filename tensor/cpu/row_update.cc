#include "tensor/cpu/row_update.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "tensor/cpu/movement.h"
#include "tensor/cpu/strided.h"
#include "tensor/cpu/tiling.h"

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
    const TileScratch scratch(width_ * sizeof(T));
    T* const sum = reinterpret_cast<T*>(scratch.get());
    auto pick = std::ranges::lower_bound(picks, Pick{begin, 0});
    while (pick != picks.end() && pick->first < end) {
      const int64_t row = pick->first;
      WriteUnpicked(std::exchange(begin, row + 1), row);
      std::fill_n(sum, width_, T{0});
      for (; pick != picks.end() && pick->first == row; ++pick) {
        for (int64_t i = 0; i < width_; ++i) sum[i] += values_[pick->second * width_ + i];
      }
      for (int64_t i = 0; i < width_; ++i)
        out_[row * width_ + i] = base_[row * width_ + i] + scale_ * sum[i];
    }
    WriteUnpicked(begin, end);
  }

  // Only adding a negative zero leaves every number as it is.
  bool SkipsRows() const { return base_ == out_ && std::isfinite(scale_) && std::signbit(scale_); }

 private:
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
