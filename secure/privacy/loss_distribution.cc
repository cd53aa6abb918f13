#include "secure/privacy/loss_distribution.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <limits>
#include <map>
#include <numbers>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "secure/privacy/fourier.h"
#include "secure/privacy/step_loss.h"

namespace tributary::privacy {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr size_t kMostMechanisms = 16;
constexpr size_t kMostResults = 64;
// The widest step's losses take between these numbers of points.
constexpr Real kLeastStepPoints = 1 << 10;
constexpr Real kMostStepPoints = 1 << 17;
// The losses of all steps together take at most this many.
constexpr int64_t kMostPoints = 1 << 18;
// A grid adds a sixth of its spacing's square to a step's variance. With this many points to a
// standard deviation, that raises epsilon by less than a thousandth.
constexpr Real kPointsPerDeviation = 16;
// The share of delta that each cut-off tail of the total may take.
constexpr Real kTailShare = 1e-5;
// The same for a single step, of which there may be a billion.
constexpr Real kStepTailShare = kTailShare / 1e9;
// Past this, exp(loss) is out of range.
constexpr Real kMostLoss = 5000;
// A frequency whose size has a logarithm below this is lost in the rounding.
constexpr double kNegligible = -50;

// By the mechanism, by Neighbours::is_with_first, and by the spacing.
using Steps = std::map<std::tuple<Mechanism, bool, Real>, StepLoss>;

struct Term {
  StepLoss* step;
  Real times;
};

// The losses from `first` on, in units of the spacing.
struct Window {
  int64_t first;
  int64_t size;
};

// Leaves out what costs nothing. Where too many mechanisms are left, those without sampling become
// one, which has exactly their cost.
Composition Simplify(Composition composition) {
  std::erase_if(composition, [](const auto& each) { return each.first.rate == 0 || !each.second; });
  if (composition.size() <= kMostMechanisms) return composition;
  double precision = 0;
  for (const auto& [mechanism, times] : composition) {
    if (mechanism.rate == 1) precision += static_cast<double>(times) / std::pow(mechanism.noise, 2);
  }
  std::erase_if(composition, [](const auto& each) { return each.first.rate == 1; });
  if (precision > 0) composition[{1 / std::sqrt(precision), 1}] = 1;
  return composition;
}

// Returns the spacing to try first, or nothing if a step's losses are out of range. It is a power
// of two, so that it seldom changes as a run goes on.
std::optional<Real> ChooseSpacing(const Composition& composition, Real step_tail) {
  Real widest = 0, variance = 0, count = 0;
  for (const auto& [mechanism, times] : composition) {
    const auto [low, high] = Neighbours{mechanism, true}.RangeOfLoss(step_tail);
    if (!(low > -kMostLoss && high < kMostLoss && low < high)) return std::nullopt;
    widest = std::max(widest, high - low);
    // The Rényi divergence of order 2 is close to the variance of the loss.
    const Real noise = mechanism.noise, rate = mechanism.rate;
    variance +=
        static_cast<Real>(times) * std::log1p(rate * rate * std::expm1(1 / (noise * noise)));
    count += static_cast<Real>(times);
  }
  const Real wanted = std::clamp(std::sqrt(variance / count) / kPointsPerDeviation,
                                 2 * widest / kMostStepPoints, widest / kLeastStepPoints);
  return std::ldexp(Real{1}, std::ilogb(wanted));
}

// By Chernoff's bound, the total loss is past each end of the window with a chance below `tail`.
Window WindowOf(const std::vector<Term>& terms, Real tail) {
  Real low = 0, high = 0;
  for (const auto& [step, times] : terms) {
    low += times * static_cast<Real>(step->lowest());
    high += times * static_cast<Real>(step->highest());
  }
  for (int index = 0; index < StepLoss::kSlopes; ++index) {
    Real rising = -std::log(tail), falling = rising;
    for (const auto& [step, times] : terms) {
      rising += times * step->RisingMoment(index);
      falling += times * step->FallingMoment(index);
    }
    low = std::max(low, -falling / StepLoss::Slope(index));
    high = std::min(high, rising / StepLoss::Slope(index));
  }
  const auto points = static_cast<uint64_t>(std::max<Real>(high - low, 8)) + 3;
  return {static_cast<int64_t>(std::floor(low)), static_cast<int64_t>(std::bit_ceil(points))};
}

// Returns the chance of each total loss in the window. What lies outside it wraps around, so the
// caller counts that as infinite too.
std::vector<double> Compose(const std::vector<Term>& terms, Window window) {
  const int64_t size = window.size;
  std::vector<StepLoss::Wave> product(size / 2 + 1);
  for (const auto& [step, times] : terms) {
    const std::vector<StepLoss::Wave>& spectrum = step->Spectrum(size);
    for (size_t i = 0; i < product.size(); ++i) {
      product[i].turns += times * spectrum[i].turns;
      product[i].log_size += static_cast<double>(times) * spectrum[i].log_size;
    }
  }
  // The transform of the conjugates is the inverse transform, since the masses are real.
  std::vector<std::complex<double>> values(size);
  for (int64_t i = 0; i < std::ssize(product); ++i) {
    const auto& [turns, log_size] = product[i];
    if (log_size < kNegligible) continue;
    const double angle = 2 * std::numbers::pi * static_cast<double>(turns - std::rint(turns));
    values[i] = std::polar(std::exp(log_size) / static_cast<double>(size), -angle);
    values[-i & (size - 1)] = std::conj(values[i]);
  }
  Transform(values);
  std::vector<double> masses(size);
  for (int64_t i = 0; i < size; ++i)
    masses[i] = std::max(values[(window.first + i) & (size - 1)].real(), 0.0);
  return masses;
}

// The chance that must count as an infinite loss, to cover the steps' tails and all rounding.
Real Allowance(const std::vector<Term>& terms, Window window) {
  constexpr Real kStepRounding = 4096 * std::numeric_limits<Real>::epsilon();
  const auto size = static_cast<Real>(window.size);
  Real allowance = 4 * std::sqrt(size) * std::log2(size) * std::numeric_limits<double>::epsilon();
  for (const auto& [step, times] : terms) allowance += times * (step->infinite() + kStepRounding);
  return allowance;
}

// Delta is the mean of 1 - exp(epsilon - loss), over the losses above epsilon. `first` is the loss
// of the first mass.
Real EpsilonAt(const std::vector<double>& masses, Real first, Real spacing, Real delta) {
  const Real decay = std::exp(-spacing);
  Real mass = 0, discounted = 0;
  for (size_t i = masses.size(); i-- > 0;) {
    mass += masses[i];
    discounted = discounted * decay + masses[i];
    if (mass - discounted * decay <= delta && i > 0) continue;
    return first + static_cast<Real>(i) * spacing +
           std::log(std::max((mass - delta) / discounted, decay));
  }
  return kInfinity;
}

// Takes the steps that it needs from `known` if they are there, and leaves them all in `used`.
Real EpsilonOf(const Composition& composition, bool is_with_first, Real delta, Steps& known,
               Steps& used) {
  const Real step_tail = delta * kStepTailShare, tail = delta * kTailShare;
  std::optional<Real> spacing = ChooseSpacing(composition, step_tail);
  for (int pass = 0; spacing && pass < 8; ++pass) {
    std::vector<Term> terms;
    for (const auto& [mechanism, times] : composition) {
      const Steps::key_type key(mechanism, is_with_first, *spacing);
      used.insert(known.extract(key));
      const auto step =
          used.try_emplace(key, Neighbours{mechanism, is_with_first}, step_tail, *spacing).first;
      terms.push_back({&step->second, static_cast<Real>(times)});
    }
    const Window window = WindowOf(terms, tail);
    if (window.size > kMostPoints) {
      *spacing *= std::min<Real>(static_cast<Real>(window.size) / kMostPoints, 16);
      continue;
    }
    const Real left = delta - 2 * tail - Allowance(terms, window);
    if (left <= 0) break;
    return EpsilonAt(Compose(terms, window), static_cast<Real>(window.first) * *spacing, *spacing,
                     left);
  }
  return kInfinity;
}

}  // namespace

struct LossAccountant::Cache {
  Steps steps;  // Those of the last composition that was computed.
  std::map<Composition, double> results;
};

LossAccountant::LossAccountant(double delta) : delta_(delta), cache_(std::make_unique<Cache>()) {}

LossAccountant::~LossAccountant() = default;

double LossAccountant::Epsilon(const Composition& composition) {
  const Composition simple = Simplify(composition);
  if (simple.empty()) return 0;
  const auto is_sampled = [](const auto& each) { return each.first.rate < 1; };
  if (std::ranges::count_if(simple, is_sampled) > kMostMechanisms) return kInfinity;
  auto& [steps, results] = *cache_;
  if (const auto found = results.find(simple); found != results.end()) return found->second;
  Steps used;
  Real epsilon = 0;
  for (const bool is_with_first : {true, false})
    epsilon = std::max(epsilon, EpsilonOf(simple, is_with_first, delta_, steps, used));
  steps = std::move(used);
  if (results.size() == kMostResults) results.clear();
  return results[simple] = static_cast<double>(epsilon);
}

}  // namespace tributary::privacy
