#include "secure/privacy/clipped_sum.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>

#include "base/error.h"
#include "secure/privacy/clipping.h"
#include "tensor/cpu/linalg/thin_matmul.h"
#include "tensor/cpu/tiling.h"

namespace tributary::privacy {
namespace {

constexpr double kLeastClip = 1e-100, kMostClip = 1e100;
// The total of this many products stays far below 2^53, so float64 adds them exactly.
constexpr int64_t kProductsAtOnce = 128;
// This many draws are worth a thread, and a new generator for it.
constexpr int64_t kNoisesOfTile = 1 << 12;

Dims DimsOf(const Term& term) {
  return term.right.defined() ? Dims{term.array.size(), term.right.size()} : term.array.dims();
}

void SetRow(const Tensor& row, double scale, int64_t index, Tensor& rows) {
  if (!rows.defined()) rows = Tensor::Allocate({DType::kFloat64, {kProductsAtOnce, row.size()}});
  ScaleToWhole(row.values<float>(), scale, rows.mutable_data<double>() + index * row.size());
}

}  // namespace

void ClippedSum::Total::Add(const Term& term, double scale) {
  if (!term.right.defined()) return AddScaled(term.array, scale, words);
  const double of_left = Length(term.array), of_right = Length(term.right);
  const double each = std::sqrt(scale * of_left * of_right);
  if (each < 1) return;
  SetRow(term.array, each / of_left, pending, left);
  SetRow(term.right, each / of_right, pending, right);
  if (++pending == kProductsAtOnce) Flush();
}

void ClippedSum::Total::Flush() {
  if (pending == 0) return;
  const int64_t m = words.dims()[0], n = words.dims()[1];
  Tensor sum = Tensor::Allocate({DType::kFloat64, words.dims()});
  MultiplyThin({m, pending, n, true, false}, left.data<double>(), right.data<double>(),
               sum.mutable_data<double>());
  AddScaled(sum, 1, words);
  pending = 0;
}

ClippedSum::ClippedSum(std::vector<Part> parts, const Tensors& like) : parts_(std::move(parts)) {
  for (size_t part = 0; part < parts_.size(); ++part) {
    const auto [arrays, clip] = parts_[part];
    if (!(clip >= kLeastClip && clip <= kMostClip))
      throw Error("privacy", "the clip must be positive and finite, not ", clip);
    for (size_t i = 0; i < arrays; ++i) {
      Tensor words = Tensor::Allocate({DType::kInt64, like[totals_.size()].dims()});
      std::fill_n(words.mutable_data<int64_t>(), words.size(), 0);
      totals_.push_back({part, std::move(words)});
    }
  }
}

void ClippedSum::Set(const Tensors& words) {
  for (size_t i = 0; i < words.size(); ++i)
    std::ranges::copy(words[i].values<int64_t>(), totals_[i].words.mutable_data<int64_t>());
}

void ClippedSum::AddWords(const Tensors& words) {
  for (size_t i = 0; i < words.size(); ++i) {
    int64_t* const own = totals_[i].words.mutable_data<int64_t>();
    const int64_t* const other = words[i].data<int64_t>();
    InRuns(words[i].size(), kTileElements, 1, [=](int64_t begin, int64_t end) {
      std::transform(own + begin, own + end, other + begin, own + begin, std::plus());
    });
  }
}

void ClippedSum::Flush() {
  for (Total& total : totals_) total.Flush();
}

void ClippedSum::Add(std::span<const Term> contribution) {
  std::vector<double> squares(parts_.size());
  for (size_t i = 0; i < totals_.size(); ++i) {
    const Term& term = contribution[i];
    if (DimsOf(term) != totals_[i].words.dims()) {
      throw Error("shape", "a contribution is of shape ", ToString(DimsOf(term)),
                  ", but the sum is of shape ", ToString(totals_[i].words.dims()));
    }
    const double length = Length(term.array) * (term.right.defined() ? Length(term.right) : 1);
    squares[totals_[i].part] += length * length;
  }
  if (!std::ranges::all_of(squares, [](double x) { return std::isfinite(x); })) return;
  for (size_t i = 0; i < totals_.size(); ++i) {
    const size_t part = totals_[i].part;
    totals_[i].Add(contribution[i],
                   kStepsInClip / std::max(std::sqrt(squares[part]), parts_[part].clip));
  }
}

Tensors ClippedSum::Words() && {
  Tensors words;
  for (Total& total : totals_) {
    total.Flush();
    words.push_back(std::move(total.words));
  }
  return words;
}

Tensors ClippedSum::Release(std::span<const double> noises,
                            absl::FunctionRef<DType(size_t)> dtype_of, SecretRandom& random) && {
  Tensors floats;
  for (size_t part = 0; part < parts_.size(); ++part) {
    const DiscreteGaussian noise(noises[part] * kSensitivity);
    const auto scaled = [size = parts_[part].clip / kStepsInClip](int64_t count) {
      return static_cast<double>(count) * size;
    };
    for (Total& total : std::span(totals_).subspan(floats.size(), parts_[part].arrays)) {
      total.Flush();
      const std::span steps(total.words.mutable_data<int64_t>(), total.words.size());
      InRuns(std::ssize(steps), kNoisesOfTile, 1, [&](int64_t begin, int64_t end) {
        std::optional<SecretRandom> own;
        noise.AddTo(steps.subspan(begin, end - begin), begin == 0 ? random : own.emplace());
      });
      Tensor array = Tensor::Allocate({dtype_of(floats.size()), total.words.dims()});
      if (array.dtype() == DType::kFloat32) {
        std::ranges::transform(steps, array.mutable_data<float>(), scaled);
      } else {
        std::ranges::transform(steps, array.mutable_data<double>(), scaled);
      }
      floats.push_back(std::move(array));
    }
  }
  return floats;
}

}  // namespace tributary::privacy
