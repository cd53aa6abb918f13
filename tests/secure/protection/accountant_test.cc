#include "secure/privacy/accountant.h"

#include <cmath>
#include <limits>
#include <utility>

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

// Steps without sampling are one step with less noise.
TEST(AccountantTest, PldIsJustAboveTheTruthWhereThatIsKnown) {
  for (const auto& [step, times] : Composition{
           {{0.6, 1}, 1}, {{3, 1}, 50}, {{200, 1}, 100'000}, {{0.8, 0.1}, 1}, {{0.5, 0.001}, 1}}) {
    const Mechanism whole{step.noise / std::sqrt(times), step.rate};
    for (const double delta : {1e-5, 1e-8}) {
      const double epsilon = LossAccountant(delta).Epsilon({{step, times}});
      EXPECT_LE(TrueDelta(whole, epsilon), delta) << step.noise;
      EXPECT_GT(TrueDelta(whole, epsilon * 0.99), delta) << step.noise;
      EXPECT_LT(epsilon, Epsilon(Method::kRdp, step, times, delta));
    }
  }
}

TEST(AccountantTest, PldComposesDifferentMechanisms) {
  for (const int count : {2, 5, 40}) {
    Composition steps;
    double precision = 0;
    for (int i = 1; i <= count; ++i) {
      steps[{4.0 * i, 1}] = i;
      precision += 1.0 / (16 * i);
    }
    const double epsilon = LossAccountant(1e-6).Epsilon(steps);
    EXPECT_LE(TrueDelta({1 / std::sqrt(precision), 1}, epsilon), 1e-6) << count;
    EXPECT_GT(TrueDelta({1 / std::sqrt(precision), 1}, epsilon * 0.998), 1e-6) << count;
  }
  // These are the published 120 steps, in two halves that differ in the last bits.
  EXPECT_NEAR(LossAccountant(1e-5).Epsilon({{{0.7, 0.01}, 50}, {{0.7 + 1e-12, 0.01}, 70}}), 2.46124,
              0.002);
}

TEST(AccountantTest, PldRisesWithEachStepAndForgetsWhatItWasAsked) {
  LossAccountant running(1e-5);
  double last = 0;
  for (int64_t times = 1; times < 2'000'000; times += 1 + times / 2) {
    const Composition steps = {{{1.1, 0.02}, times}};
    const double epsilon = running.Epsilon(steps);
    EXPECT_EQ(epsilon, LossAccountant(1e-5).Epsilon(steps));
    EXPECT_GT(epsilon, last);
    EXPECT_LT(epsilon, RenyiAccountant().Epsilon(steps, 1e-5));
    last = epsilon;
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
  for (const Method method : {Method::kRdp, Method::kPld}) {
    for (const auto& [epsilon, rate] : {std::pair{3.0, 0.01}, {0.1, 0.3}, {50, 0.01}, {1e7, 1}}) {
      const double noise = NoiseFor(method, epsilon, rate, 1000, 1e-5).value_or(0);
      EXPECT_LE(Epsilon(method, {noise, rate}, 1000, 1e-5), epsilon);
      EXPECT_GT(Epsilon(method, {noise * 0.999, rate}, 1000, 1e-5), epsilon);
    }
    EXPECT_EQ(NoiseFor(method, 1e-9, 1, 1000, 1e-5), std::nullopt);
    EXPECT_EQ(NoiseFor(method, 1, 0, 1000, 1e-5), 0);
  }
}

TEST(AccountantTest, ClientsSideBySideCostWhatTheDearestDoes) {
  Composition steps = {{{1, 0.5}, 3}};
  AddInParallel(steps, {{{1, 0.5}, 2}, {{2, 1}, 1}});
  EXPECT_EQ(steps, (Composition{{{1, 0.5}, 3}, {{2, 1}, 1}}));
}

}  // namespace
}  // namespace tributary::privacy
