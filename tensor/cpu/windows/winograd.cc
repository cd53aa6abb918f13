#include "tensor/cpu/windows/winograd.h"

#include <algorithm>
#include <array>
#include <utility>

#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/windows/winograd.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::winograd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Side = Convolution::Side;

// The last point is at infinity. Pairing 2 with -1/2 keeps the error low (Barabasz et al., 2020).
constexpr int kLast = kPoints - 1;
constexpr std::array<double, kLast> kFinite = {0, 1, -1, 2, -0.5};

struct Matrix {
  constexpr Matrix Transposed() const {
    Matrix result{columns, rows};
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) result.at[j][i] = at[i][j];
    }
    return result;
  }

  int rows, columns;
  double at[kPoints][kPoints] = {};
};

// Row i holds the polynomial that is zero at every finite point but the i-th.
constexpr Matrix Interpolation() {
  Matrix result{kPoints, kPoints};
  for (int i = 0; i < kPoints; ++i) {
    double* const terms = result.at[i];
    terms[0] = 1;
    for (int root = 0; root < kLast; ++root) {
      for (int j = kLast; j >= 0 && root != i; --j)
        terms[j] = (j > 0 ? terms[j - 1] : 0) - kFinite[root] * terms[j];
    }
  }
  return result;
}

// Row i evaluates a polynomial of `terms` terms at point i, if need be over Lagrange's denominator.
constexpr Matrix Evaluation(int terms, bool divides) {
  Matrix result{kPoints, terms};
  for (int i = 0; i < kLast; ++i) {
    double power = 1;
    for (int root = 0; root < kLast; ++root) {
      if (divides && root != i) power /= kFinite[i] - kFinite[root];
    }
    for (int j = 0; j < terms; ++j, power *= kFinite[i]) result.at[i][j] = power;
  }
  result.at[kLast][terms - 1] = 1;
  return result;
}

// NOLINTBEGIN(google-readability-casting): it mistakes the arguments of templates for casts.
template <Side kSide, int kFilter, bool kIsTransposed>
constexpr Matrix kMatrix = [] {
  const Matrix matrix = kSide == Side::kInput    ? Interpolation()
                        : kSide == Side::kWeight ? Evaluation(kFilter, true)
                                                 : Evaluation(OutputSide(kFilter), false);
  return kIsTransposed ? matrix.Transposed() : matrix;
}();

// Unrolled, so that the matrix's zeros and ones cost nothing.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TRIB_EACH(count, i) _Pragma("GCC unroll 6") for (int i = 0; i < (count); ++i)

template <const Matrix& kM, typename D, typename V>
HWY_INLINE V RowTimes(D d, int row, const V (&x)[kM.columns]) {
  V sum = hn::Zero(d);
  bool is_first = true;
  TRIB_EACH(kM.columns, j) {
    const auto factor = static_cast<float>(kM.at[row][j]);
    if (factor == 0) continue;
    if (std::exchange(is_first, false)) {
      sum = factor == 1 ? x[j] : hn::Mul(hn::Set(d, factor), x[j]);
    } else if (factor == 1 || factor == -1) {
      sum = factor == 1 ? hn::Add(sum, x[j]) : hn::Sub(sum, x[j]);
    } else {
      sum = hn::MulAdd(hn::Set(d, factor), x[j], sum);
    }
  }
  return sum;
}

// to = M from Mᵀ.
template <const Matrix& kM>
HWY_INLINE void Sandwich(const Square from, const Square to, int64_t channels) {
  const hn::ScalableTag<float> d;
  using V = hn::Vec<decltype(d)>;
  for (int64_t channel = 0; channel < channels; channel += hn::MaxLanes(d)) {
    V half[kM.rows][kM.columns];
    TRIB_EACH(kM.columns, j) {
      V column[kM.columns];
      TRIB_EACH(kM.columns, i) {
        column[i] = hn::LoadU(d, from.first + channel + i * from.row + j * from.column);
      }
      TRIB_EACH(kM.rows, i) half[i][j] = RowTimes<kM>(d, i, column);
    }
    TRIB_EACH(kM.rows, i) TRIB_EACH(kM.rows, j) {
      float* const cell = to.first + channel + i * to.row + j * to.column;
      hn::StoreU(RowTimes<kM>(d, j, half[i]), d, cell);
    }
  }
}

#undef TRIB_EACH

template <Side kSide, int kFilter>
void ToPoints(const Square& elements, const Square& points, int64_t channels) {
  Sandwich<kMatrix<kSide, kFilter, false>>(elements, points, channels);
}

template <Side kSide, int kFilter>
void FromPoints(const Square& elements, const Square& points, int64_t channels) {
  Sandwich<kMatrix<kSide, kFilter, true>>(points, elements, channels);
}

template <Side kSide, int kFilter>
constexpr Transforms kBoth = {ToPoints<kSide, kFilter>, FromPoints<kSide, kFilter>};
// NOLINTEND(google-readability-casting)

Transforms Find(Side side, int filter) {
  if (side == Side::kInput) return {ToPoints<Side::kInput, 3>};  // The same for any filter.
  if (side == Side::kWeight) return filter == 3 ? kBoth<Side::kWeight, 3> : kBoth<Side::kWeight, 5>;
  return filter == 3 ? kBoth<Side::kOutput, 3> : kBoth<Side::kOutput, 5>;
}

bool Blank(const Square& elements, int side, int64_t channels) {
  const hn::ScalableTag<float> d;
  for (int row = 0; row < side; ++row) {
    const float* const cells = elements.first + row * elements.row;
    for (int64_t at = 0; at < side * channels; at += hn::MaxLanes(d)) {
      if (!hn::AllTrue(d, hn::Eq(hn::LoadU(d, cells + at), hn::Zero(d)))) return false;
    }
  }
  return true;
}

void ClearBlank(const Square& inputs, int filter, const Square& outputs) {
  const hn::ScalableTag<float> d;
  const int middle = filter / 2;
  for (int i = 0; i < OutputSide(filter); ++i) {
    for (int j = 0; j < OutputSide(filter); ++j) {
      const Square window = {inputs.first + i * inputs.row + j * inputs.column, inputs.row,
                             inputs.column};
      if (hn::AllTrue(d, hn::Eq(hn::LoadU(d, window.first + middle * (window.row + window.column)),
                                hn::Zero(d))) &&
          Blank(window, filter, inputs.column)) {
        std::fill_n(outputs.first + i * outputs.row + j * outputs.column, outputs.column, 0.0F);
      }
    }
  }
}

}  // namespace
}  // namespace tributary::winograd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary::winograd {

HWY_EXPORT(Find);
HWY_EXPORT(ClearBlank);

Transforms TransformsOf(Convolution::Side side, int filter) {
  return HWY_DYNAMIC_DISPATCH(Find)(side, filter);
}

void ClearBlanks(const Square& inputs, int filter, const Square& outputs) {
  HWY_DYNAMIC_DISPATCH(ClearBlank)(inputs, filter, outputs);
}

}  // namespace tributary::winograd
#endif
