#include "tensor/cpu/windows/direct.h"

#include <algorithm>
#include <array>

#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/windows/direct.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "hwy/cache_control.h"
#include "tensor/cpu/linalg/register_tiles-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::HWY_NAMESPACE {
namespace {

using direct::Sums;
using direct::Term;

constexpr hn::ScalableTag<float> kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);
using V = hn::Vec<hn::ScalableTag<float>>;

// A few vectors of positions, which may come from several images.
struct Vectors {
  std::array<const float*, kTileVectors> sources;
  std::array<float*, kTileVectors> results;
  std::array<int64_t, kTileVectors> lanes;
};

HWY_INLINE V LoadLanes(const float* from, int64_t lanes) {
  return lanes == kLanes ? hn::LoadU(kTag, from) : hn::LoadN(kTag, from, lanes);
}

template <int kRows, int kVectors>
void ResultTile(const Sums& s, std::span<const Term> terms, const float* weights, int64_t row,
                const Vectors& at) {
  const bool continues = terms.data() != s.terms.data();
  for (int64_t group = 0; group < s.groups; ++group) {
    const int64_t first = group * s.result_group + row * s.result_row;
    const float* of_row[kRows];
    const float* sources[kVectors];
    V sums[kRows][kVectors];
    TRIB_EACH(kRows, r) of_row[r] = weights + group * s.weight_group + (row + r) * s.weight_row;
    TRIB_EACH(kVectors, v) {
      sources[v] = at.sources[v] + group * s.source_group;
      TRIB_EACH(kRows, r) sums[r][v] = hn::Zero(kTag);
      if (!continues) continue;
      TRIB_EACH(kRows, r)
      sums[r][v] = LoadLanes(at.results[v] + first + r * s.result_row, at.lanes[v]);
    }
    for (const Term& term : terms) {
      V x[kVectors];
      TRIB_EACH(kVectors, v) x[v] = hn::LoadU(kTag, sources[v] + term.source);
      TRIB_EACH(kRows, r) {
        const V weight = hn::Set(kTag, of_row[r][term.weight]);
        TRIB_EACH(kVectors, v) sums[r][v] = hn::MulAdd(weight, x[v], sums[r][v]);
      }
    }
    const int64_t stride = s.result_row;
    TRIB_EACH(kVectors, v) {
      float* const to = at.results[v] + first;
      if (const int64_t lanes = at.lanes[v]; lanes == kLanes) {
        TRIB_EACH(kRows, r) hn::StoreU(sums[r][v], kTag, to + r * stride);
      } else {
        TRIB_EACH(kRows, r) hn::StoreN(sums[r][v], kTag, to + r * stride, lanes);
      }
    }
  }
}

template <int kRows = kTileRows, int kVectors = kTileVectors>
auto FindResultTile(int64_t rows, int64_t vectors) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return FindResultTile<kRows - 1, kVectors>(rows, vectors);
  }
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return FindResultTile<kRows, kVectors - 1>(rows, vectors);
  }
  return &ResultTile<kRows, kVectors>;
}

void Results(const Sums& s, const float* weights, const float* sources, float* results) {
  // What this many terms read stays in the first-level cache, while all the rows pass over it.
  constexpr int64_t kTermsAtOnce = 128;
  int64_t image = 0, position = 0;
  InEvenRuns(
      s.images * ((s.positions + kLanes - 1) / kLanes), kTileVectors,
      [&](int64_t /*first*/, int64_t vectors) HWY_ATTR {
        Vectors at;
        for (int v = 0; v < vectors; ++v) {
          at.sources[v] = sources + image * s.source_image + position;
          at.results[v] = results + image * s.result_image + position;
          at.lanes[v] = std::min(kLanes, s.positions - position);
          position += kLanes;
          if (position >= s.positions) ++image, position = 0;
        }
        InEvenRuns(std::ssize(s.terms), kTermsAtOnce, [&](int64_t term, int64_t terms) HWY_ATTR {
          InEvenRuns(s.rows, kTileRows, [&](int64_t row, int64_t rows) HWY_ATTR {
            FindResultTile(rows, vectors)(s, s.terms.subspan(term, terms), weights, row, at);
          });
        });
      });
}

// Some rows of the results against kDotColumns terms, from number `term` on.
template <int kRows = kDotRows>
void WeightTile(const Sums& s, int64_t rows, int64_t term, const float* sources,
                const float* results, float* weights) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return WeightTile<kRows - 1>(s, rows, term, sources, results, weights);
  }
  const int64_t columns = std::min<int64_t>(kDotColumns, std::ssize(s.terms) - term);
  const int64_t positions = s.positions, stride = s.result_row;
  V sums[kRows][kDotColumns];
  TRIB_EACH(kRows, r) TRIB_EACH(kDotColumns, j) sums[r][j] = hn::Zero(kTag);
  const float* of_term[kDotColumns];
  TRIB_EACH(kDotColumns, j)
  of_term[j] = sources + s.terms[term + std::min<int64_t>(j, columns - 1)].source;
  // The tiles of these rows take turns to fetch the rows that come next.
  const int64_t coming = (kRows + term / kDotColumns * 2 % kDotRows) * stride;
  const auto add = [&](const auto& load) HWY_ATTR {
    V y[kRows];
    TRIB_EACH(kRows, r) y[r] = load(results + r * stride);
    TRIB_EACH(kDotColumns, j) {
      const V x = load(of_term[j]);
      TRIB_EACH(kRows, r) sums[r][j] = hn::MulAdd(y[r], x, sums[r][j]);
    }
  };
  for (int64_t image = 0; image < s.images; ++image) {
    int64_t at = 0;
    for (; at + kLanes <= positions; at += kLanes) {
      for (const int64_t row : {coming, coming + stride}) hwy::Prefetch(results + row + at);
      add([&](const float* from) HWY_ATTR { return hn::LoadU(kTag, from + at); });
    }
    if (at < positions)
      add([&](const float* from) HWY_ATTR { return hn::LoadN(kTag, from + at, positions - at); });
    results += s.result_image;
    for (const float*& first : of_term) first += s.source_image;
  }
  TRIB_EACH(kRows, r) {
    std::array<float, kDotColumns> totals;
    Totals(kTag, sums[r], totals.data());
    float* const to = weights + r * s.weight_row + term;
    if (columns == kDotColumns) {
      TRIB_EACH(kDotColumns, j) to[j] += totals[j];
    } else {
      for (int j = 0; j < columns; ++j) to[j] += totals[j];
    }
  }
}

void Weights(const Sums& s, const float* sources, const float* results, float* weights) {
  for (int64_t group = 0; group < s.groups; ++group) {
    InEvenRuns(s.rows, kDotRows, [&](int64_t row, int64_t rows) HWY_ATTR {
      for (int64_t term = 0; term < std::ssize(s.terms); term += kDotColumns) {
        WeightTile(s, rows, term, sources + group * s.source_group,
                   results + group * s.result_group + row * s.result_row,
                   weights + group * s.weight_group + row * s.weight_row);
      }
    });
  }
}

}  // namespace
}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary {

HWY_EXPORT(Results);
HWY_EXPORT(Weights);

void direct::ComputeResults(const Sums& sums, const float* weights, const float* sources,
                            float* results) {
  HWY_DYNAMIC_DISPATCH(Results)(sums, weights, sources, results);
}

void direct::AddToWeights(const Sums& sums, const float* sources, const float* results,
                          float* weights) {
  HWY_DYNAMIC_DISPATCH(Weights)(sums, sources, results, weights);
}

}  // namespace tributary
#endif
