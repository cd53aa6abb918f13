#include "tensor/cpu/linalg/thin_matmul.h"

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#include "tensor/cpu/float_moves.h"
#include "tensor/cpu/tiling.h"
#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/linalg/thin_matmul.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "hwy/cache_control.h"
#include "tensor/cpu/linalg/register_tiles-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::HWY_NAMESPACE {
namespace {

template <typename T>
struct Operands {
  const T* a;
  int64_t a_row, a_step;  // The strides of `a` between rows, and along k.
  const T* b;
  int64_t b_row;  // Unused if `b` is transposed.
  T* c;
  int64_t k, n;
  int64_t width;  // The columns to compute, of the `n` that a row of `c` has.
  Update<T> update;
};

// A run of k that a tile adds up. The tile starts from `c` if `continues`.
struct Depth {
  int64_t begin, end;
  bool continues, is_last;
};

// Rows of `b` times elements of `a`. Each sum goes along k in order, so tiling changes no bits.
template <typename T, int kRows, int kVectors, bool kIsCut>
void RowTile(const Operands<T>& o, const Depth& depth, int64_t row, int64_t column) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const int64_t n = o.n, a_row = o.a_row, a_step = o.a_step, b_row = o.b_row;
  const size_t last_lanes = o.width - column - (kVectors - 1) * kLanes;
  const auto load = [&](const T* from, int v) HWY_ATTR {
    return kIsCut && v == kVectors - 1 ? hn::LoadN(d, from + v * kLanes, last_lanes)
                                       : hn::LoadU(d, from + v * kLanes);
  };
  T* const c = o.c + row * n + column;
  hn::Vec<decltype(d)> sums[kRows][kVectors];
  TRIB_EACH(kRows, r) TRIB_EACH(kVectors, v) sums[r][v] = hn::Zero(d);
  if (depth.continues) {
    TRIB_EACH(kRows, r) TRIB_EACH(kVectors, v) sums[r][v] = load(c + r * n, v);
  }

  const T* const base =
      depth.is_last && o.update.base != nullptr ? o.update.base + row * n + column : nullptr;
  if (base != nullptr) {
    TRIB_EACH(kRows, r) TRIB_EACH(kVectors, v) hwy::Prefetch(base + r * n + v * kLanes);
  }
  const T* a = o.a + row * a_row + depth.begin * a_step;
  const T* b = o.b + depth.begin * b_row + column;
  for (int64_t left = depth.end - depth.begin; left > 0; --left, a += a_step, b += b_row) {
    hn::Vec<decltype(d)> of_b[kVectors];
    TRIB_EACH(kVectors, v) of_b[v] = load(b, v);
    TRIB_EACH(kRows, r) {
      const auto factor = hn::Set(d, a[r * a_row]);
      TRIB_EACH(kVectors, v) sums[r][v] = hn::MulAdd(factor, of_b[v], sums[r][v]);
    }
  }

  if (base != nullptr) {
    const auto scale = hn::Set(d, o.update.scale);
    TRIB_EACH(kRows, r) TRIB_EACH(kVectors, v) {
      sums[r][v] = hn::Add(load(base + r * n, v), hn::Mul(scale, sums[r][v]));
    }
  }
  TRIB_EACH(kRows, r) TRIB_EACH(kVectors, v) {
    T* const to = c + r * n + v * kLanes;
    kIsCut&& v == kVectors - 1 ? hn::StoreN(sums[r][v], d, to, last_lanes)
                               : hn::StoreU(sums[r][v], d, to);
  }
}

template <typename T, int kRows,
          int kVectors = (kRows > kTileRows ? kTileVectors / 2 : kTileVectors)>
void LastRowTile(const Operands<T>& o, const Depth& depth, int64_t row, int64_t column) {
  if constexpr (kVectors > 1) {
    if (o.width - column <= (kVectors - 1) * hn::MaxLanes(hn::ScalableTag<T>()))
      return LastRowTile<T, kRows, kVectors - 1>(o, depth, row, column);
  }
  o.width - column == kVectors* hn::MaxLanes(hn::ScalableTag<T>())
      ? RowTile<T, kRows, kVectors, false>(o, depth, row, column)
      : RowTile<T, kRows, kVectors, true>(o, depth, row, column);
}

template <typename T>
constexpr int64_t kTileWidth = kTileVectors * hn::MaxLanes(hn::ScalableTag<T>());

// A result that is half as wide as a tile needs more rows to keep the multipliers busy.
constexpr int kTallRows = 8;

template <typename T, int kRows = kTallRows>
void RowTiles(const Operands<T>& o, const Depth& depth, int64_t row, int64_t rows, int64_t column,
              int64_t end) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return RowTiles<T, kRows - 1>(o, depth, row, rows, column, end);
  }
  if constexpr (kRows <= kTileRows) {
    for (; column + kTileWidth<T> <= end; column += kTileWidth<T>)
      RowTile<T, kRows, kTileVectors, false>(o, depth, row, column);
  }
  if (column < end) LastRowTile<T, kRows>(o, depth, row, column);
}

template <typename T>
void AllRows(const Operands<T>& o, const Depth& depth, int64_t m, int64_t column, int64_t end) {
  InEvenRuns(m, 2 * o.width <= kTileWidth<T> ? kTallRows : kTileRows,
             [&](int64_t row, int64_t rows)
                 HWY_ATTR { RowTiles(o, depth, row, rows, column, end); });
}

template <typename T>
void ByRows(const Operands<T>& o, int64_t m) {
  // The part of `b` that all rows pass over stays in the first-level cache.
  constexpr int64_t kPanel = 16384 / sizeof(T);
  // With few rows the main cost is fetching `b`, and the processor prefetches about 32 of its rows.
  // With many rows the main cost is each further pass over `c`.
  const int64_t best_depth = m <= 64 && o.b_row > 2 * kTileWidth<T> ? 32 : 128;
  // An update cannot keep unfinished sums in the memory that it has yet to read.
  const int64_t most_depth = o.update.base == o.c ? o.k : best_depth;
  InEvenRuns(o.k, most_depth, [&](int64_t begin, int64_t count) HWY_ATTR {
    const Depth depth{begin, begin + count, begin > 0, begin + count == o.k};
    const int64_t most_tiles = std::max<int64_t>(kPanel / count / kTileWidth<T>, 1);
    const int64_t tiles = (o.width + kTileWidth<T> - 1) / kTileWidth<T>;
    InEvenRuns(tiles, most_tiles, [&](int64_t tile, int64_t width) HWY_ATTR {
      const int64_t end = std::min(o.width, (tile + width) * kTileWidth<T>);
      AllRows(o, depth, m, tile * kTileWidth<T>, end);
    });
  });
}

// Rows of `a` against rows of a transposed `b`.
template <typename T, int kRows = kDotRows>
void DotTile(const Operands<T>& o, int64_t row, int64_t rows, int64_t column) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return DotTile<T, kRows - 1>(o, row, rows, column);
  }
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const int64_t k = o.k, columns = std::min<int64_t>(kDotColumns, o.width - column);
  const T* const a = o.a + row * k;
  const T* b[kDotColumns];
  TRIB_EACH(kDotColumns, j) b[j] = o.b + (column + std::min<int64_t>(j, columns - 1)) * k;
  hn::Vec<decltype(d)> sums[kRows][kDotColumns];
  TRIB_EACH(kRows, r) TRIB_EACH(kDotColumns, j) sums[r][j] = hn::Zero(d);
  const auto add = [&](const auto& load) HWY_ATTR {
    hn::Vec<decltype(d)> of_a[kRows];
    TRIB_EACH(kRows, r) of_a[r] = load(a + r * k);
    TRIB_EACH(kDotColumns, j) {
      const auto of_b = load(b[j]);
      TRIB_EACH(kRows, r) sums[r][j] = hn::MulAdd(of_a[r], of_b, sums[r][j]);
    }
  };
  int64_t at = 0;
  for (; at + kLanes <= k; at += kLanes)
    add([&](const T* from) HWY_ATTR { return hn::LoadU(d, from + at); });
  if (at < k) add([&](const T* from) HWY_ATTR { return hn::LoadN(d, from + at, k - at); });

  TRIB_EACH(kRows, r) {
    std::array<T, kDotColumns> totals;
    Totals(d, sums[r], totals.data());
    const int64_t first = (row + r) * o.n + column;
    TRIB_EACH(kDotColumns, j) {
      if (j >= columns) break;
      o.c[first + j] =
          o.update.base ? o.update.base[first + j] + o.update.scale * totals[j] : totals[j];
    }
  }
}

template <typename T>
void ByDots(const Operands<T>& o, int64_t m) {
  constexpr int64_t kRowsAtOnce = 8 * kDotRows;
  InEvenRuns(m, kRowsAtOnce, [&](int64_t first, int64_t count) HWY_ATTR {
    for (int64_t column = 0; column < o.width; column += kDotColumns) {
      InEvenRuns(count, kDotRows, [&](int64_t row, int64_t rows) HWY_ATTR {
        DotTile(o, first + row, rows, column);
      });
    }
  });
}

template <typename T>
void MultiplyPart(const ProductShape& s, Operands<T> o, int64_t row, int64_t rows, int64_t column) {
  o.a += row * o.a_row;
  o.b += s.transpose_b ? column * s.k : column;
  o.c += row * s.n + column;
  if (o.update.base != nullptr) o.update.base += row * s.n + column;
  s.transpose_b ? ByDots(o, rows) : ByRows(o, rows);
}

// Idle threads take parts of the result's longer side.
template <typename T>
void Multiply(const ProductShape& s, const T* a, const T* b, T* c, Update<T> update) {
  const Operands<T> whole{
      a, s.transpose_a ? 1 : s.k, s.transpose_a ? s.m : 1, b, s.n, c, s.k, s.n, s.n, update};
  const bool by_rows = s.m >= s.n || s.transpose_a;
  const int64_t step = by_rows ? 2 * kTileRows : kTileWidth<T>;
  const int64_t least = std::max(kTileTerms / (s.k * (by_rows ? s.n : s.m)), step);
  InRuns(by_rows ? s.m : s.n, least, step, [&](int64_t begin, int64_t end) {
    Operands<T> part = whole;
    if (by_rows) return MultiplyPart(s, part, begin, end - begin, 0);
    part.width = end - begin;
    MultiplyPart(s, part, 0, s.m, begin);
  });
}

template <typename T>
void ByPanels(const Panels<T>& b, const RowsOf<const T>& a, const RowsOf<T>& c, int64_t m,
              bool backwards) {
  constexpr int64_t kWidth = Panels<T>::kWidth;
  const int64_t count = (b.n + kWidth - 1) / kWidth;
  InRuns(count, kTileTerms / 2 / (m * b.k * kWidth) + 1, 1,
         [&](int64_t begin, int64_t end) HWY_ATTR {
           for (int64_t i = begin; i < end; ++i) {
             const int64_t column = (backwards ? begin + end - 1 - i : i) * kWidth;
             const int64_t width = std::min(kWidth, b.n - column);
             const Operands<T> part{a.first, a.stride,         1,   b.elements + column * b.k,
                                    kWidth,  c.first + column, b.k, c.stride,
                                    width};
             AllRows(part, {0, b.k, false, true}, m, 0, width);
           }
         });
}

auto FloatsByPanels() { return ByPanels<float>; }
auto DoublesByPanels() { return ByPanels<double>; }

void MultiplyFloats(const ProductShape& shape, const float* a, const float* b, float* c,
                    Update<float> update) {
  Multiply(shape, a, b, c, update);
}

void MultiplyDoubles(const ProductShape& shape, const double* a, const double* b, double* c,
                     Update<double> update) {
  Multiply(shape, a, b, c, update);
}

}  // namespace
}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary {
namespace {

HWY_EXPORT(FloatsByPanels);
HWY_EXPORT(DoublesByPanels);
HWY_EXPORT(MultiplyFloats);
HWY_EXPORT(MultiplyDoubles);

// A vector is its own transpose, so it is read in the way that fills the lanes. If the result is a
// column, it is computed as a row from the swapped operands.
struct Arrangement {
  explicit Arrangement(const ProductShape& given) : shape(given) {
    if (shape.k == 1) shape.transpose_a = shape.transpose_b = false;
    if (shape.m == 1) shape.transpose_a = false;
    if (shape.n > 1) return;
    swaps = shape.transpose_a || shape.k == 1;
    shape = swaps ? ProductShape{1, shape.k, shape.m, false, false}
                  : ProductShape{shape.m, shape.k, 1, false, true};
  }

  ProductShape shape;
  bool swaps = false;
};

}  // namespace

bool HasThinKernel(const ProductShape& shape) {
  const ProductShape arranged = Arrangement(shape).shape;
  return !(arranged.transpose_a && arranged.transpose_b);
}

bool IsThin(const ProductShape& shape) {
  constexpr int64_t kShort = 64, kSmall = 1 << 15, kLongDot = 96;
  const auto [m, k, n, transpose_a, transpose_b] = Arrangement(shape).shape;
  if (!HasThinKernel(shape)) return false;
  if (m * k * n <= kSmall) return true;
  return transpose_b ? std::min(m, n) <= kShort / 2 && k >= kLongDot : std::min(m, k) <= kShort;
}

void MultiplyThin(const ProductShape& shape, const float* a, const float* b, float* c,
                  Update<float> update) {
  const Arrangement arranged(shape);
  if (arranged.swaps) std::swap(a, b);
  HWY_DYNAMIC_DISPATCH(MultiplyFloats)(arranged.shape, a, b, c, update);
}

void MultiplyThin(const ProductShape& shape, const double* a, const double* b, double* c,
                  Update<double> update) {
  const Arrangement arranged(shape);
  if (arranged.swaps) std::swap(a, b);
  HWY_DYNAMIC_DISPATCH(MultiplyDoubles)(arranged.shape, a, b, c, update);
}

template <typename T>
void Panels<T>::Pack(const T* b, bool is_transposed) const {
  InRuns(n, ItemsPerTile(k), kWidth, [&](int64_t begin, int64_t end) {
    for (int64_t column = begin; column < end; column += kWidth) {
      const int64_t width = std::min(kWidth, n - column);
      T* const panel = elements + column * k;
      if constexpr (std::is_same_v<T, float>) {
        is_transposed ? TransposeFloats(b + column * k, k, panel, kWidth, width, k)
                      : CopyFloats({1, k, width}, b + column, {0, n, 1}, panel, {0, kWidth, 1});
      } else {
        for (int64_t row = 0; row < k; ++row) {
          for (int64_t i = 0; i < width; ++i)
            panel[row * kWidth + i] =
                b[is_transposed ? (column + i) * k + row : row * n + column + i];
        }
      }
    }
  });
}

template <typename T>
void Panels<T>::Multiply(RowsOf<const T> a, int64_t m, RowsOf<T> c, bool backwards) const {
  if constexpr (std::is_same_v<T, float>) {
    HWY_DYNAMIC_DISPATCH(FloatsByPanels)()(*this, a, c, m, backwards);
  } else {
    HWY_DYNAMIC_DISPATCH(DoublesByPanels)()(*this, a, c, m, backwards);
  }
}

template struct Panels<float>;
template struct Panels<double>;

}  // namespace tributary
#endif
