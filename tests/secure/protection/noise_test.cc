#include "secure/privacy/noise.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "gtest/gtest.h"
#include "secure/privacy/clipping.h"

namespace tributary::privacy {
namespace {

constexpr int kDraws = 4'000'000;
// Deviations of a chi-squared statistic. A right sampler is past this less than once in 10^8 runs.
constexpr double kLimit = 6;

std::vector<int64_t> Draw(double deviation) {
  std::vector<int64_t> draws(kDraws);
  SecretRandom random;
  DiscreteGaussian(deviation).AddTo(draws, random);
  return draws;
}

// Pearson's statistic as a normal score (Wilson and Hilferty 1931). The end bins take all beyond.
double Misfit(const std::vector<int64_t>& draws, const std::function<int64_t(int64_t)>& bin_of,
              const std::vector<double>& chances) {
  std::vector<double> counts(chances.size());
  for (const int64_t x : draws) ++counts[std::clamp<int64_t>(bin_of(x), 0, std::ssize(counts) - 1)];
  double statistic = 0;
  for (size_t i = 0; i < counts.size(); ++i)
    statistic += std::pow(counts[i] - kDraws * chances[i], 2) / (kDraws * chances[i]);
  const auto freedom = static_cast<double>(counts.size() - 1);
  return (std::cbrt(statistic / freedom) - 1 + 2 / (9 * freedom)) / std::sqrt(2 / (9 * freedom));
}

double MisfitOfIntegers(const std::vector<int64_t>& draws, double deviation) {
  const auto reach = static_cast<int64_t>(4 * deviation);
  std::vector<double> chances(2 * reach + 1);
  double total = 0;
  for (int64_t x = -20 * reach; x <= 20 * reach; ++x) {
    const double density = std::exp(-std::pow(static_cast<double>(x) / deviation, 2) / 2);
    chances[std::clamp(x, -reach, reach) + reach] += density;
    total += density;
  }
  for (double& chance : chances) chance /= total;
  return Misfit(draws, [reach](int64_t x) { return x + reach; }, chances);
}

// In tenths of a deviation, out to well inside the sampler's tail.
double MisfitOfBins(const std::vector<int64_t>& draws, double deviation) {
  constexpr int kReach = 43;
  const auto below = [](int edge) {
    return std::abs(edge) == kReach ? edge > 0 : std::erfc(-edge / 10.0 / std::sqrt(2)) / 2;
  };
  std::vector<double> chances;
  for (int edge = -kReach; edge < kReach; ++edge) chances.push_back(below(edge + 1) - below(edge));
  const auto bin_of = [deviation](int64_t x) {
    return static_cast<int64_t>(std::floor((static_cast<double>(x) + 0.5) * 10 / deviation)) +
           kReach;
  };
  return Misfit(draws, bin_of, chances);
}

TEST(NoiseTest, EachIntegerHasItsChance) {
  for (const double deviation : {0.4, 1.0, 7.3}) {
    const std::vector<int64_t> draws = Draw(deviation);
    EXPECT_LT(MisfitOfIntegers(draws, deviation), kLimit) << deviation;
    EXPECT_GT(MisfitOfIntegers(draws, deviation * 1.02), kLimit) << deviation;
  }
}

TEST(NoiseTest, WideNoiseIsNormalAndHasNoGaps) {
  for (const double deviation : {7e4, 1.1 * kSensitivity, DiscreteGaussian::kMaxDeviation}) {
    const std::vector<int64_t> draws = Draw(deviation);
    EXPECT_LT(MisfitOfBins(draws, deviation), kLimit) << deviation;
    EXPECT_GT(MisfitOfBins(draws, deviation * 1.01), kLimit) << deviation;
    EXPECT_LT(
        Misfit(draws, [](int64_t x) { return x & 255; }, std::vector(256, 1.0 / 256)), kLimit);
  }
}

TEST(NoiseTest, TwoSourcesDiffer) { EXPECT_NE(SecretRandom().Bits(), SecretRandom().Bits()); }

}  // namespace
}  // namespace tributary::privacy
