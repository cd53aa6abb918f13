#include "secure/privacy/step_loss.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "secure/privacy/fourier.h"

namespace tributary::privacy {
namespace {

constexpr Real kInfinity = std::numeric_limits<Real>::infinity();

// A point of the standard normal distribution, with the chance of its nearer tail.
struct NormalPoint {
  explicit NormalPoint(Real point)
      : z(point), tail(std::erfc(std::abs(point) / std::numbers::sqrt2_v<Real>) / 2) {}

  Real z;
  Real tail;
};

Real Between(const NormalPoint& a, const NormalPoint& b) {
  return (a.z < 0) == (b.z < 0) ? std::abs(a.tail - b.tail) : 1 - a.tail - b.tail;
}

// The output that has a given loss, as a point of each of the two normal distributions.
struct Edge {
  NormalPoint without;
  NormalPoint with;
};

// `ratio` is the exponential of the loss.
Edge EdgeAt(const Neighbours& neighbours, Real ratio) {
  const Real noise = neighbours.mechanism.noise, rate = neighbours.mechanism.rate;
  const Real sampled = ((neighbours.is_with_first ? ratio : 1 / ratio) - (1 - rate)) / rate;
  const Real z = sampled > 0 ? noise * std::log(sampled) + 0.5 / noise : -kInfinity;
  return {NormalPoint(z), NormalPoint(z - 1 / noise)};
}

// Returns the chance of an output between two edges, under the first density and the second.
std::pair<Real, Real> Masses(const Neighbours& neighbours, const Edge& a, const Edge& b) {
  const Real rate = neighbours.mechanism.rate;
  const Real without = Between(a.without, b.without);
  const Real with = (1 - rate) * without + rate * Between(a.with, b.with);
  return neighbours.is_with_first ? std::pair(with, without) : std::pair(without, with);
}

}  // namespace

std::pair<Real, Real> Neighbours::RangeOfLoss(Real tail) const {
  const Real noise = mechanism.noise, rate = mechanism.rate;
  const auto loss_at = [&](Real x) {
    const Real loss = std::log(1 - rate + rate * std::exp((x - 0.5) / (noise * noise)));
    return is_with_first ? loss : -loss;
  };
  const Real reach = noise * std::sqrt(-2 * std::log(tail));
  return std::minmax({loss_at(-reach), loss_at(1 + reach)});
}

// Each interval's mass goes to its two ends, so that both distributions keep theirs. That is
// pessimistic at every epsilon (Doroshenko et al. 2022).
StepLoss::StepLoss(const Neighbours& neighbours, Real tail, Real spacing) {
  const auto [low, high] = neighbours.RangeOfLoss(tail);
  lowest_ = static_cast<int64_t>(std::floor(low / spacing));
  masses_.resize(static_cast<int64_t>(std::ceil(high / spacing)) - lowest_ + 1);
  const Real width = -std::expm1(-spacing);
  Real ratio = std::exp(static_cast<Real>(lowest_) * spacing);
  Edge edge = EdgeAt(neighbours, ratio);
  masses_[0] = Masses(neighbours, EdgeAt(neighbours, 0), edge).first;
  for (int64_t i = 1; i < std::ssize(masses_); ++i) {
    const Real next_ratio = std::exp(static_cast<Real>(lowest_ + i) * spacing);
    const Edge next = EdgeAt(neighbours, next_ratio);
    const auto [mass, other] = Masses(neighbours, edge, next);
    masses_[i] = std::clamp<Real>((mass - other * ratio) / width, 0, mass);
    masses_[i - 1] += mass - masses_[i];
    edge = next;
    ratio = next_ratio;
  }
  infinite_ = Masses(neighbours, edge, EdgeAt(neighbours, kInfinity)).first;
  FindMoments();
}

// Each sum is taken relative to the end at which its factors are largest, so none overflows.
void StepLoss::FindMoments() {
  const auto has_mass = [](Real mass) { return mass > 0; };
  const int64_t first = std::ranges::find_if(masses_, has_mass) - masses_.begin();
  const int64_t last =
      masses_.rend() - std::find_if(masses_.rbegin(), masses_.rend(), has_mass) - 1;
  for (int index = 0; index < kSlopes; ++index) {
    const Real slope = Slope(index), decay = std::exp(-slope);
    Real up = 0, down = 0;
    for (int64_t i = 0; i <= last - first; ++i) {
      up = up * decay + masses_[first + i];
      down = down * decay + masses_[last - i];
    }
    rising_[index] = std::log(up) + slope * static_cast<Real>(lowest_ + last);
    falling_[index] = std::log(down) - slope * static_cast<Real>(lowest_ + first);
  }
}

const std::vector<StepLoss::Wave>& StepLoss::Spectrum(int64_t size) {
  if (std::ssize(spectrum_) == size / 2 + 1) return spectrum_;
  std::vector<std::complex<Real>> values(size);
  for (int64_t i = 0; i < std::ssize(masses_); ++i)
    values[(lowest_ + i) & (size - 1)] += masses_[i];
  Transform(values);
  spectrum_.clear();
  for (int64_t i = 0; i <= size / 2; ++i) {
    spectrum_.push_back({std::arg(values[i]) / (2 * std::numbers::pi_v<Real>),
                         static_cast<double>(std::log(std::norm(values[i])) / 2)});
  }
  return spectrum_;
}

}  // namespace tributary::privacy
