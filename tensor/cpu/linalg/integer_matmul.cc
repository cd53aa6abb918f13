#include "tensor/cpu/linalg/integer_matmul.h"

#include <algorithm>
#include <array>

#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/linalg/integer_matmul.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A panel of `b` has this many rows and two vectors' columns, and stays in the first-level cache.
constexpr int64_t kDepth = 128;
constexpr int64_t kMaxLanes = 8;
constexpr int kRows = 4;

using Tag = hn::CappedTag<int64_t, kMaxLanes>;

// Adds `kCount` rows of `a` times the panel to as many rows of `c`, which are `stride` apart.
template <int kCount>
HWY_INLINE void AddRows(IntegerMatrix a, const int64_t* panel, int64_t depth, int64_t* c,
                        int64_t stride, int64_t columns) {
  const Tag d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  hn::Vec<Tag> sums[kCount][2];
  for (auto& row : sums) row[0] = row[1] = hn::Zero(d);
  for (int64_t l = 0; l < depth; ++l, panel += 2 * lanes) {
    const auto left = hn::Load(d, panel);
    const auto right = hn::Load(d, panel + lanes);
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      const auto factor = hn::Set(d, a.elements[i * a.row_stride + l * a.column_stride]);
      sums[i][0] = hn::MulAdd(factor, left, sums[i][0]);
      sums[i][1] = hn::MulAdd(factor, right, sums[i][1]);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) {
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      if (half * lanes >= columns) break;
      int64_t* const to = c + i * stride + half * lanes;
      const int64_t count = columns - half * lanes;
      hn::StoreN(hn::Add(hn::LoadN(d, to, count), sums[i][half]), d, to, count);
    }
  }
}

void Multiply(IntegerMatrix a, IntegerMatrix b, int64_t m, int64_t k, int64_t n, int64_t* c) {
  const auto width = 2 * static_cast<int64_t>(hn::Lanes(Tag()));
  HWY_ALIGN_MAX std::array<int64_t, kDepth * 2 * kMaxLanes> panel;
  std::fill_n(c, m * n, 0);
  for (int64_t top = 0; top < k; top += kDepth) {
    const int64_t depth = std::min(kDepth, k - top);
    for (int64_t left = 0; left < n; left += width) {
      const int64_t columns = std::min(width, n - left);
      for (int64_t l = 0; l < depth; ++l) {
        const int64_t* const row = b.elements + (top + l) * b.row_stride + left * b.column_stride;
        for (int64_t j = 0; j < width; ++j)
          panel[l * width + j] = j < columns ? row[j * b.column_stride] : 0;
      }
      const auto from = [&](int64_t row) {
        return IntegerMatrix{a.elements + row * a.row_stride + top * a.column_stride, a.row_stride,
                             a.column_stride};
      };
      int64_t i = 0;
      for (; i + kRows <= m; i += kRows)
        AddRows<kRows>(from(i), panel.data(), depth, c + i * n + left, n, columns);
      for (; i < m; ++i) AddRows<1>(from(i), panel.data(), depth, c + i * n + left, n, columns);
    }
  }
}

}  // namespace
}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary {

HWY_EXPORT(Multiply);

void MultiplyIntegers(IntegerMatrix a, IntegerMatrix b, int64_t m, int64_t k, int64_t n,
                      int64_t* result) {
  HWY_DYNAMIC_DISPATCH(Multiply)(a, b, m, k, n, result);
}

}  // namespace tributary
#endif
