#include "secure/sharing/ring/wide_matmul.h"

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <vector>

#include "hwy/targets.h"
#include "secure/sharing/ring/wide.h"

namespace tributary::secret {
namespace {

struct Matrix {
  Uint128 operator()(int64_t row, int64_t column) const {
    return elements[first + row * row_stride + column * column_stride];
  }

  Elements elements;
  int64_t first;
  int64_t row_stride;
  int64_t column_stride;
};

// The product of an m×k and a k×n matrix, which is added to the row-major halves of the result.
struct Product {
  void Add(int64_t row, int64_t column, Uint128 value) const {
    const int64_t i = row * n + column;
    value += Uint128{high[i]} << 64 | low[i];
    low[i] = static_cast<uint64_t>(value);
    high[i] = static_cast<uint64_t>(value >> 64);
  }

  Matrix a, b;
  int64_t m, k, n;
  uint64_t* low;
  uint64_t* high;
};

// The inner dimension goes in blocks of this length, so that a block of `b` stays in the cache.
constexpr int64_t kDepth = 128;

// Multiplies without packing. This suits a thin product, where no element is used often enough to
// be worth copying.
void AddDirectly(const Product& p) {
  for (int64_t top = 0; top < p.k; top += kDepth) {
    const int64_t end = std::min(top + kDepth, p.k);
    for (int64_t i = 0; i < p.m; ++i) {
      for (int64_t j = 0; j < p.n; ++j) {
        Uint128 sum = 0;
        for (int64_t l = top; l < end; ++l) sum += p.a(i, l) * p.b(l, j);
        p.Add(i, j, sum);
      }
    }
  }
}

// A block of one row or column, with the sum of the products of its neighbouring pairs.
struct Line {
  template <typename Element>
  void Read(int64_t depth, Element element) {
    for (int64_t l = 0; l < depth; ++l) values[l] = element(l);
    if (depth % 2 != 0) values[depth] = 0;
    pairs = 0;
    for (int64_t l = 0; l < depth; l += 2) pairs += values[l] * values[l + 1];
  }

  std::array<Uint128, kDepth> values;
  Uint128 pairs;
};

// Winograd's inner product (1968) needs half the multiplications, which are what limits this loop:
// a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1.
Uint128 Dot(const Line& a, const Line& b, int64_t depth) {
  Uint128 sum = -a.pairs - b.pairs;
  // The products that reach only the upper half have a sum of their own, which needs no carries.
  uint64_t upper = 0;
#pragma GCC unroll 2
  for (int64_t l = 0; l < depth; l += 2) {
    const Uint128 x = a.values[l] + b.values[l + 1];
    const Uint128 y = a.values[l + 1] + b.values[l];
    const auto x0 = static_cast<uint64_t>(x), y0 = static_cast<uint64_t>(y);
    sum += Uint128{x0} * y0;
    upper += x0 * static_cast<uint64_t>(y >> 64) + static_cast<uint64_t>(x >> 64) * y0;
  }
  return sum + (Uint128{upper} << 64);
}

void AddByPairs(const Product& p) {
  constexpr int64_t kColumns = 64;
  std::vector<Line> columns(std::min(kColumns, p.n));
  Line row;
  for (int64_t top = 0; top < p.k; top += kDepth) {
    const int64_t depth = std::min(kDepth, p.k - top);
    for (int64_t left = 0; left < p.n; left += kColumns) {
      const int64_t width = std::min(kColumns, p.n - left);
      for (int64_t j = 0; j < width; ++j)
        columns[j].Read(depth, [&](int64_t l) { return p.b(top + l, left + j); });
      for (int64_t i = 0; i < p.m; ++i) {
        row.Read(depth, [&](int64_t l) { return p.a(i, top + l); });
        for (int64_t j = 0; j < width; ++j) {
          p.Add(i, left + j, Dot(row, columns[j], depth));
        }
      }
    }
  }
}

// AVX-512 IFMA multiplies limbs of 52 bits, and adds the lower or the upper 52 bits of each product
// to a word. A number has three limbs, and nine such steps make a product modulo 2^128. Highway has
// no op for it.
namespace limbs {

constexpr int kBits = 52;
constexpr int kRows = 4;
constexpr int kLanes = 8;
constexpr int kVectors = 2;
constexpr int kColumns = kVectors * kLanes;
// The middle sum gains three limbs in each step, and must not wrap.
static_assert(3 * kDepth <= int64_t{1} << (64 - kBits));

// A block of `kWidth` rows or columns. The instructions ignore a word's bits above its limb.
template <int kWidth>
struct alignas(64) Panel {
  template <typename Element>
  void Read(int64_t depth, int64_t width, Element element) {
    const auto write = [this](int64_t l, int64_t j, Uint128 value) {
      words[l][0][j] = static_cast<uint64_t>(value);
      words[l][1][j] = static_cast<uint64_t>(value >> kBits);
      words[l][2][j] = static_cast<uint64_t>(value >> 2 * kBits);
    };
    // Past the edge of the matrix the words stay as they are, and their sums are dropped.
    const int64_t count = std::min<int64_t>(width, kWidth);
    for (int64_t l = 0; l < depth; ++l) {
      for (int64_t j = 0; j < count; ++j) write(l, j, element(l, j));
    }
  }

  uint64_t words[kDepth][3][kWidth];
};

[[gnu::target("avx512f,avx512ifma")]] void AddTile(const Product& p, const Panel<kRows>& a,
                                                   const Panel<kColumns>& b, int64_t depth,
                                                   int64_t top, int64_t left) {
  __m512i sums[kRows][kVectors][3] = {};
  for (int64_t l = 0; l < depth; ++l) {
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      const __m512i b0 = _mm512_load_si512(&b.words[l][0][v * kLanes]);
      const __m512i b1 = _mm512_load_si512(&b.words[l][1][v * kLanes]);
      const __m512i b2 = _mm512_load_si512(&b.words[l][2][v * kLanes]);
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i) {
        auto& [s0, s1, s2] = sums[i][v];
        const __m512i a0 = _mm512_set1_epi64(a.words[l][0][i]);
        s0 = _mm512_madd52lo_epu64(s0, a0, b0);
        s1 = _mm512_madd52lo_epu64(_mm512_madd52hi_epu64(s1, a0, b0), a0, b1);
        s2 = _mm512_madd52lo_epu64(_mm512_madd52hi_epu64(s2, a0, b1), a0, b2);
        const __m512i a1 = _mm512_set1_epi64(a.words[l][1][i]);
        s1 = _mm512_madd52lo_epu64(s1, a1, b0);
        s2 = _mm512_madd52lo_epu64(_mm512_madd52hi_epu64(s2, a1, b0), a1, b1);
        s2 = _mm512_madd52lo_epu64(s2, b0, _mm512_set1_epi64(a.words[l][2][i]));
      }
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      const int64_t columns = std::clamp<int64_t>(p.n - left - v * kLanes, 0, kLanes);
      if (top + i >= p.m || columns == 0) continue;
      const auto& [s0, s1, s2] = sums[i][v];
      const auto present = static_cast<__mmask8>((1 << columns) - 1);
      const int64_t at = (top + i) * p.n + left + v * kLanes;
      const __m512i middle = _mm512_maskz_slli_epi64(present, s1, kBits);
      const __m512i own = _mm512_add_epi64(s0, middle);
      const __m512i low = _mm512_add_epi64(own, _mm512_maskz_loadu_epi64(present, p.low + at));
      __m512i high = _mm512_add_epi64(_mm512_maskz_srli_epi64(present, s1, 64 - kBits),
                                      _mm512_maskz_slli_epi64(present, s2, 2 * kBits - 64));
      high = _mm512_add_epi64(high, _mm512_maskz_loadu_epi64(present, p.high + at));
      const __m512i one = _mm512_set1_epi64(1);
      high = _mm512_mask_add_epi64(high, _mm512_cmplt_epu64_mask(own, middle), high, one);
      high = _mm512_mask_add_epi64(high, _mm512_cmplt_epu64_mask(low, own), high, one);
      _mm512_mask_storeu_epi64(p.low + at, present, low);
      _mm512_mask_storeu_epi64(p.high + at, present, high);
    }
  }
}

void Add(const Product& p) {
  constexpr int64_t kPanels = 8;
  // The panels are reused between calls, since clearing them would take longer than a small
  // product.
  thread_local std::vector<Panel<kColumns>> columns(kPanels);
  Panel<kRows> rows{};
  for (int64_t first = 0; first < p.k; first += kDepth) {
    const int64_t depth = std::min(kDepth, p.k - first);
    for (int64_t start = 0; start < p.n; start += kPanels * kColumns) {
      const int64_t end = std::min(start + kPanels * kColumns, p.n);
      const auto panel = [&](int64_t left) -> auto& { return columns[(left - start) / kColumns]; };
      for (int64_t left = start; left < end; left += kColumns) {
        panel(left).Read(depth, p.n - left,
                         [=, b = p.b](int64_t l, int64_t j) { return b(first + l, left + j); });
      }
      for (int64_t top = 0; top < p.m; top += kRows) {
        rows.Read(depth, p.m - top,
                  [=, a = p.a](int64_t l, int64_t i) { return a(top + i, first + l); });
        for (int64_t left = start; left < end; left += kColumns)
          AddTile(p, rows, panel(left), depth, top, left);
      }
    }
  }
}

// This asks Highway, so that any setting that restricts Highway's targets also restricts this code.
bool AreSupported() {
  return (hwy::SupportedTargets() & HWY_AVX3) != 0 && __builtin_cpu_supports("avx512ifma");
}

}  // namespace limbs
}  // namespace

Ring MultiplyMatrices(const Ring& a, bool transpose_a, const Ring& b, bool transpose_b,
                      const Dims& result, bool is_portable) {
  static const bool has_limbs = limbs::AreSupported();
  const int64_t m = result.end()[-2];
  const int64_t n = result.back();
  const int64_t k = a.dims().end()[transpose_a ? -2 : -1];
  const auto zero = [](int64_t) { return 0; };
  Words low = GenerateWords(result, zero);
  Words high = GenerateWords(result, zero);
  Product product{{Elements(a), 0, transpose_a ? 1 : k, transpose_a ? m : 1},
                  {Elements(b), 0, transpose_b ? 1 : n, transpose_b ? k : 1},
                  m,
                  k,
                  n,
                  low.mutable_data<uint64_t>(),
                  high.mutable_data<uint64_t>()};
  const auto add = std::min(m, n) < 4          ? AddDirectly
                   : has_limbs && !is_portable ? limbs::Add
                                               : AddByPairs;
  for (int64_t done = 0, size = low.size(); done < size; done += m * n) {
    add(product);
    product.a.first += m * k;
    product.b.first += k * n;
    product.low += m * n;
    product.high += m * n;
  }
  return FromHalves(std::move(low), std::move(high));
}

}  // namespace tributary::secret
