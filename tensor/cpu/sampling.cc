#include "tensor/cpu/sampling.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace tributary {
namespace {

double Exponential(RandomStream& stream) { return -std::log1p(-stream.Uniform()); }

}  // namespace

// Marsaglia and Tsang, "A simple method for generating gamma variables" (2000).
double DrawLogGamma(RandomStream& stream, double shape, double /*unused*/) {
  if (!(shape > 0) || std::isinf(shape))
    throw Error("value", "a gamma distribution cannot have the shape ", shape);
  const double boost = shape < 1 ? -Exponential(stream) / shape : 0;
  const double d = shape + (shape < 1) - 1.0 / 3;
  while (true) {
    const double x = stream.Normal();
    const double step = x / (3 * std::sqrt(d));
    if (step <= -1) continue;
    const double log_cube = 3 * std::log1p(step);
    if (-Exponential(stream) < x * x / 2 + d * (log_cube - std::expm1(log_cube)))
      return std::log(d) + log_cube + boost;
  }
}

// Counts arrivals. Many are skipped at once, since the time of the n-th is a gamma variate (Knuth,
// The Art of Computer Programming, 3.4.1). n is so far below the rate that it never comes too late.
double DrawPoisson(RandomStream& stream, double rate, double /*unused*/) {
  if (!(rate >= 0 && rate <= 0x1p53))
    throw Error("value", "a Poisson distribution cannot have the rate ", rate);
  constexpr double kDeviations = 10;
  double count = 0;
  while (rate > 2 * kDeviations * kDeviations) {
    const double skipped = std::floor(rate - kDeviations * std::sqrt(rate));
    rate -= std::exp(DrawLogGamma(stream, skipped, 0));
    count += skipped;
  }
  while (true) {
    rate -= Exponential(stream);
    if (rate <= 0) return count;
    ++count;
  }
}

// Robert, "Simulation of truncated normal variables" (1995).
double DrawTruncatedNormal(RandomStream& stream, double lower, double upper) {
  if (!(lower < upper)) throw Error("value", "there is no number between ", lower, " and ", upper);
  if (upper <= 0) return -DrawTruncatedNormal(stream, -upper, -lower);
  const double mode = std::max(lower, 0.0);
  const double rate = mode / 2 + std::hypot(mode / 2, 1.0);
  const bool is_narrow = (upper - lower) * rate < 2;
  while (true) {
    if (is_narrow) {
      const double x = lower + (upper - lower) * stream.Uniform();
      if (Exponential(stream) >= (x - mode) * (x / 2 + mode / 2)) return x;
    } else if (lower > 0) {
      const double x = lower + Exponential(stream) / rate;
      if (x <= upper && Exponential(stream) >= (x - rate) * (x - rate) / 2) return x;
    } else if (const double x = stream.Normal(); lower <= x && x <= upper) {
      return x;
    }
  }
}

}  // namespace tributary
