#include "tensor/cpu/vector_reductions.h"

#include <algorithm>
#include <limits>

#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/vector_reductions.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kBlock = 512;

template <typename T>
HWY_INLINE T SumOfBlock(const T* values, int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  auto total = hn::Zero(d);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) total = hn::Add(total, hn::LoadU(d, values + i));
  if (i < count) total = hn::Add(total, hn::LoadN(d, values + i, count - i));
  return hn::ReduceSum(d, total);
}

template <typename T>
T Sum(const T* values, int64_t count) {
  if (count <= kBlock) return SumOfBlock(values, count);
  const int64_t half = (count / kBlock + 1) / 2 * kBlock;
  return Sum(values, half) + Sum(values + half, count - half);
}

template <typename T>
void SumLines(const T* lines, int64_t count, int64_t length, T* sums) {
  for (int64_t i = 0; i < count; ++i, lines += length)
    sums[i] = length <= kBlock ? SumOfBlock(lines, length) : Sum(lines, length);
}

template <typename T, bool kLargest>
void ExtremeLines(const T* lines, int64_t count, int64_t length, T* extremes) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  for (int64_t line = 0; line < count; ++line, lines += length) {
    auto most = hn::LoadNOr(hn::Set(d, lines[0]), d, lines, length);
    auto is_nan = hn::IsNaN(most);
    // The last vector overlaps the one before it.
    for (int64_t i = kLanes; i < length; i += kLanes) {
      const auto next = hn::LoadU(d, lines + std::min(i, length - kLanes));
      most = kLargest ? hn::Max(most, next) : hn::Min(most, next);
      is_nan = hn::Or(is_nan, hn::IsNaN(next));
    }
    const T extreme = kLargest ? hn::ReduceMax(d, most) : hn::ReduceMin(d, most);
    extremes[line] = hn::AllFalse(d, is_nan) ? extreme : std::numeric_limits<T>::quiet_NaN();
  }
}

template <typename T>
void SumRows(const T* rows, int64_t count, int64_t stride, int64_t width, T* sums) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d), kVectors = 8;
  int64_t i = 0;
  for (; i + kVectors * kLanes <= width; i += kVectors * kLanes) {
    hn::Vec<decltype(d)> totals[kVectors];
    for (int v = 0; v < kVectors; ++v) totals[v] = hn::LoadU(d, rows + i + v * kLanes);
    for (int64_t row = 1; row < count; ++row) {
      for (int v = 0; v < kVectors; ++v)
        totals[v] = hn::Add(totals[v], hn::LoadU(d, rows + row * stride + i + v * kLanes));
    }
    for (int v = 0; v < kVectors; ++v) hn::StoreU(totals[v], d, sums + i + v * kLanes);
  }
  for (; i < width; i += kLanes) {
    auto total = hn::LoadN(d, rows + i, width - i);
    for (int64_t row = 1; row < count; ++row)
      total = hn::Add(total, hn::LoadN(d, rows + row * stride + i, width - i));
    hn::StoreN(total, d, sums + i, width - i);
  }
}

template <typename T>
bool AllFinite(const T* values, int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    if (!hn::AllTrue(d, hn::IsFinite(hn::LoadU(d, values + i)))) return false;
  }
  return hn::AllTrue(d, hn::IsFinite(hn::LoadN(d, values + i, count - i)));
}

template <typename T>
constexpr VectorReductions<T> kAll = {SumLines<T>, ExtremeLines<T, true>, ExtremeLines<T, false>,
                                      SumRows<T>, AllFinite<T>};

const VectorReductions<float>* ForFloats() { return &kAll<float>; }
const VectorReductions<double>* ForDoubles() { return &kAll<double>; }

}  // namespace
}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary {

HWY_EXPORT(ForFloats);
HWY_EXPORT(ForDoubles);

template <>
const VectorReductions<float>& VectorReductions<float>::Get() {
  return *HWY_DYNAMIC_DISPATCH(ForFloats)();
}

template <>
const VectorReductions<double>& VectorReductions<double>::Get() {
  return *HWY_DYNAMIC_DISPATCH(ForDoubles)();
}

}  // namespace tributary
#endif
