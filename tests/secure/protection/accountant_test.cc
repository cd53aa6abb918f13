#include "secure/privacy/accountant.h"

#include <cmath>
#include <limits>

#include "gtest/gtest.h"
#include "secure/privacy/loss_distribution.h"

namespace tributary::privacy {
namespace {

double Normal(double x) { return std::erfc(-x / std::sqrt(2)) / 2; }

// The exact delta of one step (Balle and Wang 2018), made smaller by sampling (Balle et al. 2018).
double TrueDelta(const Mechanism& step, double epsilon) {
  const double unsampled = std::log1p(std::expm1(epsilon) / step.rate);
  const double half = 1 / (2 * step.noise), reach = unsampled * step.noise;
  return step.rate * (Normal(half - reach) - std::exp(unsampled) * Normal(-half - reach));
}

TEST(AccountantTest, GivesThePublishedValues) {
  struct Row {
    Method method;
    Mechanism step;
    int64_t times;
    double delta;
    double epsilon;
  };
  // From the tests of TensorFlow Privacy, Opacus and dp_accounting.
  for (const Row& row : {Row{Method::kRdp, {1.3, 0.0025}, 6000, 1e-5, 0.72422},
                         Row{Method::kRdp, {1.0, 0.001}, 30000, 1e-7, 1.41550},
                         Row{Method::kRdp, {0.7, 0.01}, 120, 1e-5, 3.23927},
                         Row{Method::kPld, {0.7, 0.01}, 120, 1e-5, 2.46124},
                         Row{Method::kRdp, {1.5, 0.04}, 2250, 1e-5, 7.32911},
                         Row{Method::kPld, {0.5, 0.2}, 3, 0.15594, 1.0}}) {
    EXPECT_NEAR(Epsilon(row.method, row.step, row.times, row.delta), row.epsilon,
                row.epsilon / 100);
  }
}

// Composition without sampling are one step with less noise.
TEST(AccountantTest, PldIsJustAboveTheTruthWhereThatIsKnown) {
  for (const auto& [step, times] : Composition{
           {{0.6, 1}, 1}, {{3, 1}, 50}, {{200, 1}, 100'000}, {{0.8, 0.1}, 1}, {{0.5, 0.001}, 1}}) {
    const Mechanism whole{step.noise / std::sqrt(times), step.rate};
    for (const double delta : {1e-5, 1e-8}) {
      const double epsilon = EpsilonByLossDistribution(step, times, delta);
      EXPECT_LE(TrueDelta(whole, epsilon), delta) << step.noise;
      EXPECT_GT(TrueDelta(whole, epsilon * 0.99), delta) << step.noise;
      EXPECT_LT(epsilon, Epsilon(Method::kRdp, step, times, delta));
    }
  }
}

TEST(AccountantTest, HoldsAtTheEdges) {
  for (const Method method : {Method::kRdp, Method::kPld}) {
    EXPECT_EQ(Epsilon(method, {1, 0.5}, 0, 1e-5), 0);
    EXPECT_EQ(Epsilon(method, {1, 0}, 10, 1e-5), 0);
    EXPECT_EQ(Epsilon(method, {0, 0.5}, 1, 1e-5), std::numeric_limits<double>::infinity());
    for (const Mechanism step : {Mechanism{0.02, 0.5}, Mechanism{1, 1}})
      EXPECT_GT(Epsilon(method, step, 1'000'000, 1e-30), 1e5);
  }
}

TEST(AccountantTest, FindsTheLeastNoise) {
  const double noise = NoiseFor(Method::kRdp, 3, 0.01, 1000, 1e-5).value_or(0);
  EXPECT_LE(Epsilon(Method::kRdp, {noise, 0.01}, 1000, 1e-5), 3);
  EXPECT_GT(Epsilon(Method::kRdp, {noise * 0.999, 0.01}, 1000, 1e-5), 3);
  EXPECT_EQ(NoiseFor(Method::kRdp, 1e-9, 1, 1000, 1e-5), std::nullopt);
}

TEST(AccountantTest, ClientsSideBySideCostWhatTheDearestDoes) {
  Composition steps = {{{1, 0.5}, 3}};
  AddInParallel(steps, {{{1, 0.5}, 2}, {{2, 1}, 1}});
  EXPECT_EQ(steps, (Composition{{{1, 0.5}, 3}, {{2, 1}, 1}}));
}

}  // namespace
}  // namespace tributary::privacy
