#include "secure/privacy/loss_distribution.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

namespace tributary::privacy {
namespace {

// Raising a transform to a power of a million multiplies its rounding error by as much, so doubles
// are not precise enough.
using Real = long double;
using Complex = std::complex<Real>;

constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
constexpr int64_t kPoints = 1 << 17;
constexpr int64_t kCoarsePoints = 1 << 11;
// The share of delta that each cut-off tail may take.
constexpr Real kTailShare = 1e-5;
// Past this, exp(loss) is out of range.
constexpr Real kMostLoss = 5000;

Real NormalBetween(Real low, Real high) {
  if (low + high < 0) return NormalBetween(-high, -low);
  return (std::erfc(low / std::numbers::sqrt2_v<Real>) -
          std::erfc(high / std::numbers::sqrt2_v<Real>)) /
         2;
}

// A mechanism's output is N(0, σ²) without a unit, and a mixture of that and N(1, σ²) with it. The
// loss is the logarithm of the ratio of the two densities, taken either way round.
struct Pair {
  Real LossAt(Real x) const {
    const Real loss = std::log(1 - rate + rate * std::exp((x - 0.5) / (noise * noise)));
    return is_with_first ? loss : -loss;
  }
  Real PointOf(Real loss) const {
    const Real ratio = (std::exp(is_with_first ? loss : -loss) - (1 - rate)) / rate;
    return ratio > 0 ? noise * noise * std::log(ratio) + 0.5 : -kInfinity;
  }
  // Returns the chance of a loss from `least` to `most`, under each of the two densities.
  std::pair<Real, Real> Masses(Real least, Real most) const {
    const auto [low, high] = std::minmax({PointOf(least), PointOf(most)});
    if (low == high) return {0, 0};
    const Real without = NormalBetween(low / noise, high / noise);
    const Real with =
        (1 - rate) * without + rate * NormalBetween((low - 1) / noise, (high - 1) / noise);
    return is_with_first ? std::pair(with, without) : std::pair(without, with);
  }

  Real noise;
  Real rate;
  bool is_with_first;
};

struct Range {
  Real low;
  Real high;
};

// Losses that are multiples of `spacing`.
struct Distribution {
  Real LossOf(size_t i) const {
    return static_cast<Real>(first + static_cast<int64_t>(i)) * spacing;
  }

  Real spacing;
  int64_t first;
  std::vector<Real> masses;
  Real infinite = 0;
};

// Each interval's mass goes to its two ends, so that both distributions keep theirs. That is
// pessimistic at every epsilon (Doroshenko et al. 2022).
Distribution Discretise(const Pair& pair, Range range, Real spacing) {
  const auto first = static_cast<int64_t>(std::floor(range.low / spacing));
  const auto last = static_cast<int64_t>(std::ceil(range.high / spacing));
  Distribution one{spacing, first, std::vector<Real>(last - first + 1)};
  one.masses[0] = pair.Masses(-kInfinity, one.LossOf(0)).first;
  one.infinite = pair.Masses(one.LossOf(last - first), kInfinity).first;
  for (size_t i = 0; i + 1 < one.masses.size(); ++i) {
    const auto [mass, other] = pair.Masses(one.LossOf(i), one.LossOf(i + 1));
    const Real upper = (mass - other * std::exp(one.LossOf(i))) / -std::expm1(-spacing);
    one.masses[i + 1] = std::max<Real>(0, std::min(upper, mass));
    one.masses[i] += mass - one.masses[i + 1];
  }
  return one;
}

// By Chernoff's bound, the sum of `times` losses is past each end with a chance below `tail`.
Range RangeOfSum(const Distribution& one, int64_t times, Real tail) {
  const auto count = static_cast<Real>(times);
  const Real lowest = one.LossOf(0), highest = one.LossOf(one.masses.size() - 1);
  Range range{count * lowest, count * highest};
  for (int power = -14; power <= 12; ++power) {
    const Real slope = std::ldexp(1 / (highest - lowest), power);
    const Real growth = std::exp(slope * one.spacing);
    Real above = 0, below = 0, factor = 1;
    for (size_t i = 0; i < one.masses.size(); ++i, factor *= growth) {
      above += one.masses[i] * factor;
      below += one.masses[i] / factor;
    }
    const auto reach = [&](Real moment) {
      return (count * std::log(moment) - std::log(tail)) / slope;
    };
    range = {std::max(range.low, count * lowest - reach(below)),
             std::min(range.high, count * lowest + reach(above))};
  }
  return range;
}

// The discrete Fourier transform, of a length that is a power of two.
void Transform(std::vector<Complex>& values) {
  const size_t size = values.size();
  std::vector<Complex> roots(size / 2), next(size);
  for (size_t i = 0; i < roots.size(); ++i)
    roots[i] = std::polar<Real>(1, -2 * std::numbers::pi_v<Real> * static_cast<Real>(i) / size);
  for (size_t stride = 1; stride < size; stride *= 2) {
    for (size_t i = 0; i < size / 2; ++i) {
      const size_t group = i & ~(stride - 1);
      next[group + i] = values[i] + values[i + size / 2];
      next[group + i + stride] = (values[i] - values[i + size / 2]) * roots[group];
    }
    values.swap(next);
  }
}

// What lies outside `range` wraps around, so the caller counts it as infinite too.
Distribution Compose(const Distribution& one, int64_t times, Range range) {
  std::vector<Complex> values(kPoints);
  for (size_t i = 0; i < one.masses.size(); ++i) values[i % kPoints] += one.masses[i];
  Transform(values);
  for (Complex& value : values)
    value =
        std::polar(std::pow(std::abs(value), times), -std::arg(value) * static_cast<Real>(times));
  Transform(values);
  Distribution all{one.spacing, static_cast<int64_t>(std::floor(range.low / one.spacing)),
                   std::vector<Real>(kPoints), one.infinite * static_cast<Real>(times)};
  const uint64_t shift = all.first - static_cast<uint64_t>(one.first) * times;
  for (size_t i = 0; i < kPoints; ++i)
    all.masses[i] = std::max<Real>(values[(shift + i) % kPoints].real() / kPoints, 0);
  return all;
}

// Delta is the mean of 1 - exp(epsilon - loss), over the losses above epsilon.
Real EpsilonAt(const Distribution& all, Real delta) {
  if (all.infinite >= delta) return kInfinity;
  const Real decay = std::exp(-all.spacing);
  Real mass = all.infinite, discounted = 0;
  for (size_t i = all.masses.size(); i-- > 0;) {
    mass += all.masses[i];
    discounted = discounted * decay + all.masses[i];
    if (mass - discounted * decay > delta || i == 0)
      return all.LossOf(i) + std::log(std::max((mass - delta) / discounted, decay));
  }
  return kInfinity;
}

Real EpsilonOf(const Pair& pair, int64_t times, Real delta) {
  const auto count = static_cast<Real>(times);
  const Real tail = delta * kTailShare;
  const Real reach = pair.noise * std::sqrt(-2 * std::log(tail / count));
  const auto [low, high] = std::minmax({pair.LossAt(-reach), pair.LossAt(1 + reach)});
  if (!(low > -kMostLoss && high < kMostLoss && low < high)) return kInfinity;
  // The range of the sum sets the spacing, and a finer spacing narrows it.
  Distribution one = Discretise(pair, {low, high}, (high - low) / kCoarsePoints);
  Range range = RangeOfSum(one, times, tail);
  const auto points = [&] { return (range.high - range.low) / one.spacing; };
  for (int pass = 0; pass < 8 && (pass < 2 || points() > kPoints - 2); ++pass) {
    one =
        Discretise(pair, {low, high}, 1.1 * std::max(range.high - range.low, high - low) / kPoints);
    range = RangeOfSum(one, times, tail);
  }
  if (points() > kPoints - 2) return kInfinity;
  Distribution all = Compose(one, times, range);
  const Real rounding = (count + 64) * 4096 * std::numeric_limits<Real>::epsilon();
  all.infinite += 2 * tail + rounding;
  return EpsilonAt(all, delta);
}

}  // namespace

double EpsilonByLossDistribution(const Mechanism& mechanism, int64_t times, double delta) {
  return static_cast<double>(
      std::max({Real{0}, EpsilonOf({mechanism.noise, mechanism.rate, true}, times, delta),
                EpsilonOf({mechanism.noise, mechanism.rate, false}, times, delta)}));
}

}  // namespace tributary::privacy
