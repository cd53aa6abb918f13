#include <array>
#include <cmath>

#include "absl/synchronization/notification.h"
#include "gmock/gmock.h"
#include "secure/sharing/kind.h"
#include "secure/sharing/protocols/protocols.h"
#include "tensor/autograd.h"
#include "tensor/functions.h"
#include "tests/secure/sharing/watched.h"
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
    const auto run = [&] {
      op(x);
      secret::Ranges().Flush();
    };
    Tensors stand_ins;
    for (const Tensor& each : x) stand_ins.push_back(secret::StandIn(each));
    const Cost before{channel.flushes[0], std::ssize(channel.written[0])};
    run();
    if (channel.self() != parties - 1) return;
    measured = {channel.flushes[0] - before.rounds, std::ssize(channel.written[0]) - before.bytes,
                std::ssize(channel.read[channel.dealer()])};
    EXPECT_EQ(measured, Session::Current().cost());
    Session rehearsal(parties, secret::kDefaultFractionBits, [](const secret::Order&) {});
    x = stand_ins;
    run();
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
    // The rounds and, for each element, the bytes to each other party and from the dealer.
    std::array<double, 3> of_two;
    std::array<double, 3> of_more;
  };
  using X = const Tensors&;
  const std::vector<Row> rows = {
      {"add", [](X x) { Sum(x[0] + 2 * x[1]); }, {0, 0, 0}, {0, 0, 0}},
      {"scale", [](X x) { x[0] * 0.1; }, {0, 0, 0}, {1, 16, 16}},
      {"multiply", [](X x) { x[0] * x[1]; }, {2, 32.125, 24}, {3, 64, 48}},
      {"square", [](X x) { x[0] * x[0]; }, {2, 16.125, 24}, {3, 48, 48}},
      {"less", [](X x) { x[0] < x[1]; }, {6, 13.75, 49.875}, {6, 13.75, 49.875}},
      {"relu", [](X x) { nn::Relu(x[0]); }, {6, 21.75, 65.875}, {6, 21.75, 65.875}},
      {"exp", [](X x) { Exp(x[0]); }, {12, 564, 506.125}, {18, 724, 666.125}},
      {"sigmoid", [](X x) { nn::Sigmoid(x[0]); }, {11, 503.25, 391.375}, {16, 647.25, 535.375}},
      {"log", [](X x) { Log(x[0]); }, {17, 310.25, 500.5}, {23, 470.25, 660.5}},
      {"sqrt", [](X x) { Sqrt(x[0]); }, {19, 374.25, 532.5}, {26, 550.25, 708.5}},
      {"divide", [](X x) { x[0] / x[1]; }, {21, 468.375, 730.5}, {29, 692.25, 946.5}}};
  constexpr int64_t kCount = 1024;
  for (const Row& row : rows) {
    const Cost cost = Measure(GetParam(), {{kCount}, {kCount}}, row.op);
    const std::array found = {static_cast<double>(cost.rounds), cost.bytes / double{kCount},
                              cost.dealt / double{kCount}};
    EXPECT_EQ(found, GetParam() == 2 ? row.of_two : row.of_more) << row.name;
  }
}

TEST_P(CostTest, AContractionOpensEachInputAndOutputOnce) {
  // The check that nothing wraps is two more dot products, of that length.
  const auto expected = [](int64_t inputs, int64_t outputs, int64_t length) {
    const int64_t checked = outputs + 2;
    if (GetParam() == 2)
      return Cost{3, 16 * inputs + 64 * length + 8 * ((checked + 63) / 64), 24 * checked};
    return Cost{5, 16 * (inputs + outputs + checked) + 128 * length,
                16 * outputs + 32 * checked + 64 * length};
  };
  const Cost matmul =
      Measure(GetParam(), {{7, 50}, {50, 3}}, [](const Tensors& x) { Matmul(x[0], x[1]); });
  EXPECT_EQ(matmul, expected(350 + 150, 21, 50));
  const Cost convolution = Measure(GetParam(), {{2, 3, 6, 6}, {4, 3, 3, 3}},
                                   [](const Tensors& x) { nn::Conv2d(x[0], x[1]); });
  EXPECT_EQ(convolution, expected(216 + 108, 128, 1));
}

TEST_P(CostTest, AStructThatIsInRangeOpensInOneRound) {
  Relay relay;
  relay.parties = GetParam();
  const auto party = [](WatchedChannel& channel) {
    const Tensor x = secret::Share(Ones({5}), 0);
    const int other = channel.self() == 0 ? 1 : 0;
    const int64_t before = channel.flushes[other];
    secret::Reveal({x, -x, Flip(x)});
    EXPECT_EQ(channel.flushes[other] - before, 1);
  };
  EXPECT_EQ(relay.Run(party), absl::OkStatus());
}

TEST_P(CostTest, ARehearsalLetsTheLastPartyOrderAhead) {
  Relay relay;
  relay.parties = GetParam();
  const auto party = [](WatchedChannel& channel) {
    const auto square = [](Tensor x, int times) {
      for (int i = 0; i < times; ++i) x = x * x;
      return x;
    };
    Tensor x = secret::Share(Ones({3}, kI64), 0);
    absl::Notification is_ahead;
    Session::Current().RunRehearsed(
        [&, stand_in = secret::StandIn(x)] {
          square(stand_in, 200);
          is_ahead.Notify();
          square(stand_in, 400);
        },
        [&] {
          if (channel.self() == channel.parties() - 1) is_ahead.WaitForNotification();
          x = square(x, 600);
        });
    EXPECT_LE(channel.flushes[channel.dealer()], 401);
    EXPECT_EQ(secret::Reveal(x).As<int64_t>(), 1);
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
    const secret::Words share = secret::FreshShares({Concat({Flatten(gradient), Flatten(x)})})[0];
    if (channel.self() == 0) {
      view.shares = share.bytes();
      return;
    }
    const secret::Ring own = secret::ShareOf(x);
    view.opened = absl::StrCat(channel.read[0], channel.read[channel.dealer()],
                               secret::Low(own).bytes(), secret::High(own).bytes());
    for (const auto fold : {secret::kernels::Fold::kAdd, secret::kernels::Fold::kXor}) {
      std::string sums = channel.written[0];
      FoldInto(fold, reinterpret_cast<int64_t*>(sums.data()), channel.read[0].data(),
               std::ssize(sums) / 8);
      // The last word is the outcome of the range check, which is public.
      view.opened += sums.substr(0, sums.size() - 8);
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
