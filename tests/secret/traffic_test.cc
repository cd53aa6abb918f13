#include <array>
#include <cmath>

#include "absl/synchronization/notification.h"
#include "gmock/gmock.h"
#include "secure/sharing/kind.h"
#include "secure/sharing/protocols.h"
#include "tensor/autograd.h"
#include "tensor/functions.h"
#include "tests/secret/watched.h"
#include "tests/tensor/arrays.h"

// How much the parties say, and that it says nothing.
namespace tributary {
namespace {

using secret::Cost;
using secret::Session;

// Runs `op` on secrets of these shapes. Checks that the last party's traffic is what the protocols
// declared, and what a rehearsal counts, and returns it.
Cost Measure(int parties, const std::vector<Dims>& shapes,
             const std::function<void(const Tensors&)>& op) {
  Cost measured;
  Relay relay;
  relay.parties = parties;
  const absl::Status status = relay.Run([&](WatchedChannel& channel) {
    Tensors x;
    for (const Dims& dims : shapes) x.push_back(secret::Share(Noise(kF64, dims, 1), 0));
    const Cost before{channel.flushes[0], std::ssize(channel.written[0])};
    op(x);
    if (channel.self() != parties - 1) return;
    measured = {channel.flushes[0] - before.rounds, std::ssize(channel.written[0]) - before.bytes,
                std::ssize(channel.read[channel.dealer()])};
    EXPECT_EQ(measured, Session::Current().cost());
    const Session rehearsal(parties, secret::kDefaultFractionBits, [](const secret::Order&) {});
    for (Tensor& each : x) each = secret::StandIn(each);
    op(x);
    EXPECT_EQ(measured, rehearsal.cost());
  });
  EXPECT_EQ(status, absl::OkStatus());
  return measured;
}

class CostTest : public testing::TestWithParam<int> {};

// The table in docs/secrets.md.
TEST_P(CostTest, EachOpKeepsToItsRoundsAndBytes) {
  struct Row {
    const char* name;
    std::function<void(const Tensors&)> op;
    int64_t rounds;
    // For each element: bytes to each other party, and from the dealer.
    std::pair<double, double> of_two;
    std::pair<double, double> of_more;
  };
  const bool is_pair = GetParam() == 2;
  const std::vector<Row> rows = {
      {"add", [](const Tensors& x) { Sum(x[0] + 2 * x[1]); }, 0, {0, 0}, {0, 0}},
      {"scale", [](const Tensors& x) { x[0] * 0.1; }, 1, {0.125, 8}, {8, 16}},
      {"multiply", [](const Tensors& x) { x[0] * x[1]; }, 2, {16.125, 12}, {24, 24}},
      {"square", [](const Tensors& x) { x[0] * x[0]; }, 2, {8.125, 12}, {16, 24}},
      {"less", [](const Tensors& x) { x[0] < x[1]; }, 6, {13.75, 41.875}, {13.75, 41.875}},
      {"relu", [](const Tensors& x) { nn::Relu(x[0]); }, 6, {13.75, 49.875}, {13.75, 49.875}},
      {"exp", [](const Tensors& x) { Exp(x[0]); }, 18, {341.25, 346.125}, {420, 466.125}},
      {"sigmoid",
       [](const Tensors& x) { nn::Sigmoid(x[0]); },
       16,
       {288.375, 271.375},
       {359.25, 375.375}},
      {"log", [](const Tensors& x) { Log(x[0]); }, 23, {213.25, 360.25}, {292, 480.25}},
      {"sqrt", [](const Tensors& x) { Sqrt(x[0]); }, 27, {253.5, 392.25}, {348, 536.25}},
      {"divide", [](const Tensors& x) { x[0] / x[1]; }, 38, {315.625, 494.125}, {433.75, 674.125}}};
  constexpr int64_t kCount = 1024;
  for (const Row& row : rows) {
    const Cost cost = Measure(GetParam(), {{kCount}, {kCount}}, row.op);
    EXPECT_EQ(cost.rounds, row.rounds) << row.name;
    EXPECT_EQ(std::pair(cost.bytes / double{kCount}, cost.dealt / double{kCount}),
              is_pair ? row.of_two : row.of_more)
        << row.name;
  }
}

TEST_P(CostTest, AContractionOpensEachInputAndOutputOnce) {
  const auto expected = [](int64_t inputs, int64_t outputs) {
    return GetParam() == 2 ? Cost{2, 8 * inputs + 64, 8 * (outputs + (outputs + 1) / 2)}
                           : Cost{2, 8 * (inputs + outputs), 24 * outputs};
  };
  const Cost matmul =
      Measure(GetParam(), {{7, 50}, {50, 3}}, [](const Tensors& x) { Matmul(x[0], x[1]); });
  EXPECT_EQ(matmul, expected(350 + 150, 21));
  const Cost convolution = Measure(GetParam(), {{2, 3, 6, 6}, {4, 3, 3, 3}},
                                   [](const Tensors& x) { nn::Conv2d(x[0], x[1]); });
  EXPECT_EQ(convolution, expected(216 + 108, 128));
}

TEST_P(CostTest, AStructOpensInOneRound) {
  Relay relay;
  relay.parties = GetParam();
  const auto party = [](WatchedChannel& channel) {
    const Tensor x = secret::Share(Ones({5}), 0);
    const int other = channel.self() == 0 ? 1 : 0;
    const int64_t before = channel.flushes[other];
    secret::Reveal({x, x + x, Sum(x)});
    EXPECT_EQ(channel.flushes[other] - before, 1);
  };
  EXPECT_EQ(relay.Run(party), absl::OkStatus());
}

TEST_P(CostTest, ARehearsalLetsTheLastPartyOrderAhead) {
  Relay relay;
  relay.parties = GetParam();
  const auto party = [](WatchedChannel& channel) {
    const auto halve = [](Tensor x) {
      for (int i = 0; i < 400; ++i) x = x * 0.5 + 1;
      return x;
    };
    Tensor x = secret::Share(Zeros({3}), 0);
    absl::Notification is_ahead;
    Session::Current().RunRehearsed(
        [&, stand_in = secret::StandIn(x)] {
          for (int i = 0; i < 200; ++i) stand_in * 0.25;
          is_ahead.Notify();
          halve(stand_in);
        },
        [&] {
          if (channel.self() == channel.parties() - 1) is_ahead.WaitForNotification();
          for (int i = 0; i < 200; ++i) x * 0.25;
          x = halve(x);
        });
    EXPECT_LE(channel.flushes[channel.dealer()], 401);
    EXPECT_NEAR(secret::Reveal(x).As<double>(), 2, 1e-5);
  };
  EXPECT_EQ(relay.Run(party), absl::OkStatus());
}

INSTANTIATE_TEST_SUITE_P(Secret, CostTest, testing::Values(2, 3, 5));

// All that the server and the last party get while a model takes a step on the first party's rows.
struct View {
  std::string records;  // Which the server relays.
  std::string shares;  // Which it adds up to the result. The last is left out: it tells the result.
  std::string opened;  // Which the party reads, and the sums that it makes of that.
};

View Watch(const Tensor& rows, bool masks) {
  View view;
  Relay relay;
  relay.masks = masks;
  std::set<std::pair<int, int>> greeted;
  relay.tap = [&](int from, int to, const std::string& record) {
    if (!greeted.emplace(from, to).second) view.records += record;
  };
  const auto party = [&](WatchedChannel& channel) {
    const Tensor x = secret::Share(rows, 0);
    const Tensor w = secret::Share(Noise(kF64, {32, 8}, 1), 1).set_requires_grad();
    channel.read[0].clear();
    channel.written[0].clear();
    const Tensor hidden = nn::Relu(Matmul(x, w) / 32);
    const Tensor gradient = Grad(Mean(nn::LogSoftmax(hidden) * Tanh(hidden)), {w})[0];
    const secret::Ring share = secret::FreshShare(Concat({Flatten(gradient), Flatten(x)}));
    if (channel.self() == 0) {
      view.shares = share.bytes();
      return;
    }
    view.opened =
        absl::StrCat(channel.read[0], channel.read[channel.dealer()], secret::ShareOf(x).bytes());
    for (const auto fold : {secret::kernels::Fold::kAdd, secret::kernels::Fold::kXor}) {
      std::string sums = channel.written[0];
      FoldInto(fold, reinterpret_cast<int64_t*>(sums.data()), channel.read[0].data(),
               std::ssize(sums) / 8);
      view.opened += sums;
    }
  };
  EXPECT_EQ(relay.Run(party), absl::OkStatus());
  return view;
}

// Pearson's statistic for whether two texts draw their bytes from one distribution, at each place
// in a word and in each of eight parts of them, in standard deviations above its mean.
double Difference(std::string_view a, std::string_view b) {
  constexpr size_t kParts = 8;
  std::vector<std::array<double, 2>> counts(kParts * 8 * 256);
  for (const int side : {0, 1}) {
    const std::string_view text = side == 0 ? a : b;
    for (size_t i = 0; i < text.size(); ++i)
      ++counts[(i * kParts / text.size() * 8 + i % 8) * 256 + static_cast<uint8_t>(text[i])][side];
  }
  double statistic = 0;
  double cells = 0;
  for (const auto [left, right] : counts) {
    if (left + right == 0) continue;
    statistic += (left - right) * (left - right) / (left + right);
    ++cells;
  }
  return (statistic - cells) / std::sqrt(2 * cells);
}

// Alike views pass it in all but one of a billion runs.
constexpr double kAlike = 6;

std::array<View, 2> ViewsOfVeryDifferentRows(bool masks) {
  return {Watch(Zeros({128, 32}, kF64), masks), Watch(Noise(kF64, {128, 32}, 2, -900, 900), masks)};
}

TEST(ViewTest, TheServerAndAPartySeeTheSameForVeryDifferentInputs) {
  const auto [a, b] = ViewsOfVeryDifferentRows(true);
  for (const auto part : {&View::records, &View::shares, &View::opened}) {
    ASSERT_GT((a.*part).size(), 30'000);
    EXPECT_EQ((a.*part).size(), (b.*part).size());
    EXPECT_LT(Difference(a.*part, b.*part), kAlike);
  }
}

TEST(ViewTest, ThatFailsWithoutMasks) {
  const auto [a, b] = ViewsOfVeryDifferentRows(false);
  EXPECT_GT(Difference(a.shares, b.shares), kAlike);
  EXPECT_GT(Difference(a.opened, b.opened), kAlike);
}

TEST(ViewTest, NoRandomnessComesBackInAnotherRun) {
  const Tensor rows = Zeros({4, 32}, kF64);
  const std::string first = Watch(rows, true).opened;
  const std::string second = Watch(rows, true).opened;
  std::set<std::string> words;
  for (size_t i = 0; i < first.size(); i += 8) words.insert(first.substr(i, 8));
  for (size_t i = 0; i < second.size(); i += 8) ASSERT_FALSE(words.contains(second.substr(i, 8)));
}

}  // namespace
}  // namespace tributary
