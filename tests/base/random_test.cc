#include "base/random.h"

#include <array>
#include <cmath>
#include <map>
#include <set>
#include <string_view>

#include "gtest/gtest.h"

namespace tributary {
namespace {

constexpr int kDraws = 120'000;

// Five standard errors of the mean of kDraws values.
double Margin(double variance) { return 5 * std::sqrt(variance / kDraws); }

TEST(RandomStreamTest, IsSplitMix64) {
  RandomStream stream(1234567);
  for (const uint64_t expected :
       {6457827717110365317U, 3203168211198807973U, 9817491932198370423U}) {
    EXPECT_EQ(stream.Bits(), expected);
  }
}

TEST(RandomStreamTest, BelowHasNoBiasWhereARemainderWould) {
  constexpr uint64_t kThird = uint64_t{1} << 62;
  RandomStream stream(1);
  double low = 0;
  double multiples = 0;
  for (int i = 0; i < kDraws; ++i) {
    const uint64_t value = stream.Below(3 * kThird);
    ASSERT_LT(value, 3 * kThird);
    low += value < kThird;
    multiples += value % 3 == 0;
  }
  EXPECT_NEAR(low / kDraws, 1.0 / 3, Margin(2.0 / 9));
  EXPECT_NEAR(multiples / kDraws, 1.0 / 3, Margin(2.0 / 9));
  EXPECT_EQ(stream.Below(1), 0);
}

TEST(RandomStreamTest, HasTheMomentsOfItsDistributions) {
  RandomStream stream(2);
  std::array<double, 5> uniform{};
  std::array<double, 5> normal{};
  for (int i = 0; i < kDraws; ++i) {
    const double u = stream.Uniform();
    const double z = stream.Normal();
    ASSERT_TRUE(u >= 0 && u < 1);
    for (int power = 1; power <= 4; ++power) {
      uniform[power] += std::pow(u, power) / kDraws;
      normal[power] += std::pow(z, power) / kDraws;
    }
  }
  EXPECT_NEAR(uniform[1], 1.0 / 2, Margin(1.0 / 12));
  EXPECT_NEAR(uniform[2], 1.0 / 3, Margin(4.0 / 45));
  EXPECT_NEAR(normal[1], 0, Margin(1));
  EXPECT_NEAR(normal[2], 1, Margin(2));
  EXPECT_NEAR(normal[4], 3, Margin(96));
}

TEST(RandomStreamTest, ShufflesIntoEveryOrderEquallyOften) {
  RandomStream stream(3);
  std::map<std::array<int, 3>, double> counts;
  for (int i = 0; i < kDraws; ++i) {
    std::array order = {0, 1, 2};
    stream.Shuffle(std::span<int>(order));
    ++counts[order];
  }
  EXPECT_EQ(counts.size(), 6);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count / kDraws, 1.0 / 6, Margin(5.0 / 36));
}

TEST(FoldKeyTest, GivesEachPathItsOwnKey) {
  std::set<uint64_t> keys;
  for (uint64_t a = 0; a < 100; ++a) {
    for (uint64_t b = 0; b < 100; ++b) keys.insert({FoldKey(a, b), FoldKey(FoldKey(0, a), b)});
  }
  EXPECT_EQ(keys.size(), 20'000);
  using std::operator""sv;
  const std::set<uint64_t> named = {FoldKey(0, ""sv),   FoldKey(0, "\0"sv),
                                    FoldKey(0, "ab"sv), FoldKey(0, "ba"sv),
                                    FoldKey(1, "ab"sv), FoldKey(FoldKey(0, "a"sv), "b"sv)};
  EXPECT_EQ(named.size(), 6);
}

}  // namespace
}  // namespace tributary
