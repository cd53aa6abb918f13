#include "secure/privacy/accountant.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "secure/privacy/loss_distribution.h"

namespace tributary::privacy {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Below this noise, sampling gains almost nothing and its integral is slow, so it is ignored.
constexpr double kLeastAmplifiedNoise = 0.1;
constexpr size_t kMostCurves = 4096;
// Each power of ten has this many numbers of four digits.
constexpr int64_t kPerDecade = 9000;
// After this many interpolations, the search for a noise halves its interval instead.
constexpr int kMostInterpolations = 8;

const std::vector<double>& Orders() {
  static const std::vector<double> orders = [] {
    std::vector<double> all;
    for (int tenths = 11; tenths < 110; ++tenths) all.push_back(tenths / 10.0);
    for (int order = 11; order < 64; ++order) all.push_back(order);
    for (int order = 64; order <= 1024; order += order / 4) all.push_back(order);
    return all;
  }();
  return orders;
}

double LogAdd(double a, double b) {
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

// The logarithm of the mean of the likelihood ratio to the power of `order`. The integrand is
// analytic in a strip, so the trapezoid rule converges geometrically.
double LogMoment(const Mechanism& mechanism, double order) {
  constexpr double kReach = 12;
  const double variance = mechanism.noise * mechanism.noise;
  const double spacing = std::min(mechanism.noise, variance) / 3;
  const double start = -kReach * mechanism.noise;
  const double stays = std::log1p(-mechanism.rate), joins = std::log(mechanism.rate);
  std::vector<double> terms(static_cast<size_t>((order - 2 * start) / spacing) + 1);
  for (size_t i = 0; i < terms.size(); ++i) {
    const double x = start + static_cast<double>(i) * spacing;
    terms[i] = order * LogAdd(stays, joins + (x - 0.5) / variance) - x * x / (2 * variance);
  }
  const double largest = std::ranges::max(terms);
  long double total = 0;
  for (const double term : terms) total += std::exp(term - largest);
  return largest + static_cast<double>(
                       std::log(total * spacing / std::sqrt(2 * std::numbers::pi * variance)));
}

double Divergence(const Mechanism& mechanism, double order) {
  if (mechanism.rate == 0) return 0;
  const double unsampled = order / (2 * mechanism.noise * mechanism.noise);
  if (mechanism.rate == 1 || mechanism.noise < kLeastAmplifiedNoise) return unsampled;
  // The result is never 0, because Epsilon takes 0 to mean that no mechanism has run.
  return std::clamp(LogMoment(mechanism, order) / (order - 1), std::min(1e-15, unsampled),
                    unsampled);
}

// The noises of four digits are numbered in their order, and 1 has the index 0.
double NoiseAt(int64_t index) {
  const double decade = std::floor(static_cast<double>(index) / kPerDecade);
  const double digits = 1000 + static_cast<double>(index) - decade * kPerDecade;
  return decade < 3 ? digits / std::pow(10, 3 - decade) : digits * std::pow(10, decade - 3);
}

int64_t IndexOf(double noise) {
  const double decade = std::floor(std::log10(noise));
  return std::llround(decade * kPerDecade + noise * std::pow(10, 3 - decade) - 1000);
}

// A noise that the search has tried.
struct Trial {
  int64_t index;
  double excess;  // The logarithm of its epsilon over the wanted one.
};

// Epsilon is close to a power of the noise, so their logarithms lie near a straight line.
int64_t Interpolate(const Trial& low, const Trial& high) {
  const bool is_finite = std::isfinite(low.excess - high.excess) && low.excess > high.excess;
  const double share = is_finite ? low.excess / (low.excess - high.excess) : 0.5;
  return IndexOf(NoiseAt(low.index) * std::pow(NoiseAt(high.index) / NoiseAt(low.index), share));
}

}  // namespace

bool Mechanism::IsValid() const {
  return noise >= 0 && noise <= kMostNoise && rate >= 0 && rate <= 1;
}

void Add(Composition& to, const Composition& more) {
  for (const auto& [mechanism, times] : more) to[mechanism] += times;
}

void AddInParallel(Composition& to, const Composition& more) {
  for (const auto& [mechanism, times] : more) to[mechanism] = std::max(to[mechanism], times);
}

RenyiCurve::RenyiCurve() : divergences_(Orders().size()) {}

RenyiCurve::RenyiCurve(const Mechanism& mechanism) {
  for (const double order : Orders()) divergences_.push_back(Divergence(mechanism, order));
}

void RenyiCurve::Add(const RenyiCurve& other, int64_t times) {
  for (size_t i = 0; i < divergences_.size() && times > 0; ++i)
    divergences_[i] += static_cast<double>(times) * other.divergences_[i];
}

// Balle et al. (2020), theorem 21.
double RenyiCurve::Epsilon(double delta) const {
  if (divergences_[0] == 0) return 0;
  double least = kInfinity;
  for (size_t i = 0; i < divergences_.size(); ++i) {
    const double order = Orders()[i];
    least = std::min(
        least, divergences_[i] + std::log1p(-1 / order) - std::log(delta * order) / (order - 1));
  }
  return std::max(least, 0.0);
}

void RenyiAccountant::Add(RenyiCurve& curve, const Composition& composition) {
  for (const auto& [mechanism, times] : composition) {
    if (curves_.size() == kMostCurves) curves_.clear();
    curve.Add(curves_.try_emplace(mechanism, mechanism).first->second, times);
  }
}

double RenyiAccountant::Epsilon(const Composition& composition, double delta) {
  RenyiCurve curve;
  Add(curve, composition);
  return curve.Epsilon(delta);
}

double Epsilon(Method method, const Mechanism& mechanism, int64_t times, double delta) {
  const double by_rdp = RenyiAccountant().Epsilon({{mechanism, times}}, delta);
  if (method == Method::kRdp || by_rdp == 0 || by_rdp == kInfinity) return by_rdp;
  return std::min(by_rdp, LossAccountant(delta).Epsilon({{mechanism, times}}));
}

std::optional<double> NoiseFor(Method method, double epsilon, double rate, int64_t times,
                               double delta) {
  if (Epsilon(method, {0, rate}, times, delta) <= epsilon) return 0;
  std::optional<Trial> too_little, enough;
  const auto attempt = [&](int64_t index) {
    const double cost = Epsilon(method, {NoiseAt(index), rate}, times, delta);
    (cost <= epsilon ? enough : too_little) = Trial{index, std::log(cost / epsilon)};
  };
  for (double noise = 1; !too_little || !enough; noise *= enough ? 0.5 : 2) {
    if (too_little && too_little->index == IndexOf(kMostNoise)) return std::nullopt;
    attempt(IndexOf(std::min(noise, kMostNoise)));
  }
  for (int trials = 0; enough->index - too_little->index > 1; ++trials) {
    const int64_t guess = trials < kMostInterpolations ? Interpolate(*too_little, *enough)
                                                       : (too_little->index + enough->index) / 2;
    attempt(std::clamp(guess, too_little->index + 1, enough->index - 1));
  }
  return NoiseAt(enough->index);
}

}  // namespace tributary::privacy
