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
  return std::min(by_rdp, EpsilonByLossDistribution(mechanism, times, delta));
}

std::optional<double> NoiseFor(Method method, double epsilon, double rate, int64_t times,
                               double delta) {
  const auto is_enough = [&](double noise) {
    return Epsilon(method, {noise, rate}, times, delta) <= epsilon;
  };
  if (is_enough(0)) return 0;
  double high = 1;
  while (!is_enough(high)) {
    high *= 10;
    if (high > kMostNoise) return std::nullopt;
  }
  while (is_enough(high / 10)) high /= 10;
  int64_t too_little = 1000, enough = 10'000;
  const auto noise = [high](int64_t digits) { return static_cast<double>(digits) * high / 1e4; };
  while (enough - too_little > 1) {
    const int64_t middle = (too_little + enough) / 2;
    (is_enough(noise(middle)) ? enough : too_little) = middle;
  }
  return noise(enough);
}

}  // namespace tributary::privacy
