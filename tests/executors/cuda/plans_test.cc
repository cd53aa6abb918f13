#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/random.h"
#include "executors/cuda/side_by_side.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/core_functions.h"
#include "tensor/diagnostics.h"
#include "tensor/dispatch.h"
#include "tests/compiler/local_program.h"
#include "tests/executors/cuda/on_card.h"
#include "tests/executors/random_code.h"
#include "tests/executors/traced_code.h"

namespace tributary {
namespace {

using testing::HasSubstr;

using Generator = Tensors (*)(const Tensors&, uint64_t);

// The inputs are first copied on the card, so that the code may overwrite them, as a second step
// does. It is in float64, since rounding errors grow through some of these programs.
void ExpectRandomCode(Generator generate, uint64_t seeds,
                      const std::vector<std::vector<Dims>>& shapes, bool differentiates = false) {
  std::vector<int> ranks;
  for (const Dims& dims : shapes[0]) ranks.push_back(static_cast<int>(dims.size()));
  for (uint64_t seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Code code = [=](const Tensors& x) { return generate(x, seed); };
    if (differentiates) code = Differentiated(code);
    const LocalFunction function(Trace(ranks, [&](Tensors x) {
      for (Tensor& each : x) each = AsType(each, DType::kFloat64) / 2;
      // Sorting is the CPU's, and so ends a phase.
      const Tensor zero = Min(Apply("ops.argsort", {x[0]}, {int64_t{0}, false}));
      const Tensor later = AsType(zero, DType::kFloat64);
      return code({x[0] + later, x[1], x[2]});
    }));
    std::vector<Tensors> clients;
    for (const std::vector<Dims>& own : shapes) {
      Tensors& inputs = clients.emplace_back();
      for (const Dims& dims : own)
        inputs.push_back(Random(dims, 10 * clients.size() + inputs.size()));
    }
    ExpectWhatTheCpuGives(function, clients, 1e-8);
  }
}

TEST(RandomPlans, OfLoopsAndReductions) {
  ExpectRandomCode(RandomCode, 100, {{{3, 37}, {3, 37}, {37}}, {{30, 41}, {30, 41}, {41}}});
}

TEST(RandomPlans, OfUpdatesByProducts) {
  ExpectRandomCode(RandomUpdates, 40, {{{7, 7}, {7, 7}, {7, 7}}, {{7, 7}, {7, 7}, {7, 7}}});
}

TEST(RandomPlans, OfLayers) { ExpectRandomCode(RandomLayers, 20, {{{24, 50}, {24, 50}, {50}}}); }

TEST(RandomPlans, OfTheirDerivatives) {
  ExpectRandomCode(RandomRowLayers, 20, {{{12, 150}, {12, 150}, {150}}}, true);
}

// Shapes, strides, paddings, dilations and groups of every sort.
TEST(RandomPlans, OfConvolutionsAndPools) {
  RandomStream stream(1);
  const auto from = [&](int64_t low, int64_t high) -> int64_t {
    return low + stream.Below(high - low + 1);
  };
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    SCOPED_TRACE(i);
    const int64_t groups = from(1, 3), channels = from(1, 5), side = from(1, 3);
    const Attributes convolution = {Dims{from(1, 3), from(1, 2)},
                                    Dims{from(0, 2), from(0, 2), from(0, 2), from(0, 2)},
                                    Dims{from(1, 2), from(1, 2)}, groups};
    const Attributes pool = {Dims{from(2, 3), 2}, Dims{from(1, 3), from(1, 3)},
                             Dims{from(0, 1), from(0, 1), from(0, 1), from(0, 1)}};
    const Code code = [&](const Tensors& x) {
      const Tensor y = Apply("ops.conv2d", x, convolution);
      return Tensors{Apply("ops.max_pool2d", {y}, pool), Apply("ops.avg_pool2d", {y}, pool)};
    };
    ExpectWhatTheCpuGives(LocalFunction(Trace({4, 4}, Differentiated(code))),
                          {{Random({from(1, 3), groups * channels, from(11, 15), from(9, 20)}, 1),
                            Random({groups * from(1, 20), channels, side, from(1, 3)}, 2)}},
                          1e-4);
  }
}

class Programs : public testing::Test {
 protected:
  // `main` takes a client's rows and their labels.
  void Define(const std::string& body) {
    program_.emplace(
        "import tributary as tb\n@tb.computation\n"
        "def main(x: tb.float32[None, 5], y: tb.int64[None]):\n" +
        body);
    function_.emplace(program_->program().entries().at(0).AsLambda());
  }

  static Tensors Client(int64_t rows, const std::vector<int64_t>& labels = {}) {
    return {Random({rows, 5}, rows), labels.empty() ? Iota(rows) : Tensor::Of({rows}, labels)};
  }

  std::vector<Profile::Row> ProfileOf(const std::vector<Tensors>& clients) {
    const auto profile = std::make_shared<Profile>();
    cuda::CallSideBySide(TheDouble(), *function_, clients, {.profile = profile});
    return profile->rows();
  }

  static int64_t Calls(const std::vector<Profile::Row>& rows, const std::string& op) {
    int64_t calls = 0;
    for (const Profile::Row& row : rows)
      calls += row.op.find(op) != std::string::npos ? row.calls : 0;
    return calls;
  }

  std::string FailureOf(const std::vector<Tensors>& clients) {
    return std::string(
        Catch(kFailed, [&] { cuda::CallSideBySide(TheDouble(), *function_, clients); }).message());
  }

  std::optional<LocalProgram> program_;
  std::optional<LocalFunction> function_;
};

constexpr const char* kTraining = R"(
    w = tb.ones((5, 5))
    for batch in tb.batches(x, 4, shuffle=True):
        w = w - 0.1 * tb.tanh(batch.T @ batch @ w)
    return w
)";

TEST_F(Programs, ClientsOfUnequalSizesShareLaunches) {
  Define(kTraining);
  std::vector<Tensors> clients;
  for (int64_t rows = 0; rows <= 40; ++rows) clients.push_back(Client(rows));
  ExpectWhatTheCpuGives(*function_, clients, 1e-4);
  // They take 220 steps. The longest takes ten, and a last batch may have three other sizes.
  EXPECT_LE(Calls(ProfileOf(clients), "tanh"), 10 + 2 * 3);
}

TEST_F(Programs, TheBitsDoNotDependOnTheLanes) {
  Define(kTraining);
  std::vector<Tensors> clients;
  for (int64_t rows = 1; rows < 30; rows += 3) clients.push_back(Client(rows));
  const std::vector<Tensors> alone = cuda::CallSideBySide(TheDouble(1), *function_, clients);
  for (const int lanes : {2, 3, 64}) {
    const std::vector<Tensors> results =
        cuda::CallSideBySide(TheDouble(lanes), *function_, clients);
    for (size_t i = 0; i < clients.size(); ++i) EXPECT_TRUE(Identical(results[i][0], alone[i][0]));
  }
}

TEST_F(Programs, AValueThatIsStillNeededIsNotOverwritten) {
  Define(R"(
    a = x * 2
    kept = a
    history = a
    for i in range(len(x)):
        before = a
        a = a + a[::-1] * 0.25
        history = history - before.reshape(-1).reshape(-1, 5)
        history = history.at[i].set(a[0])
    return a, kept, history
)");
  ExpectWhatTheCpuGives(*function_, {Client(7), Client(300), Client(7)}, 0);
}

TEST_F(Programs, LanesTakeTheirOwnBranchesAndLoops) {
  Define(R"(
    count = 0
    while tb.sum(x * x) < 1000:
        x = x * 2 if x[0, 0] > 0 else x * 3
        count += 1
    return x, count, x[x[:, 0] > 0]
)");
  ExpectWhatTheCpuGives(*function_, {Client(1), Client(2), Client(3), Client(4), Client(50)}, 0);
}

TEST_F(Programs, AnOpThatTheCardLacksRunsOnTheCpuAndTheProfileSaysSo) {
  Define("    return tb.exp(tb.cumulative_sum(x + 1, axis=0) / 9)\n");
  ExpectWhatTheCpuGives(*function_, {Client(9), Client(9)}, 1e-6);
  const std::vector<Profile::Row> rows = ProfileOf({Client(9), Client(9)});
  EXPECT_EQ(Calls(rows, "cpu: cumulative_sum"), 2);
  EXPECT_EQ(Calls(rows, "cuda: divide, exp"), 1);
}

TEST_F(Programs, ABadIndexFailsAsOnTheCpu) {
  for (const char* const line : {"x[y]", "tb.take(x, y, axis=0)", "tb.nn.cross_entropy(x, y)",
                                 "tb.ops.scatter(x, y, x, axis=0, add=True)"}) {
    Define(absl::StrCat("    x = x + 1\n    return ", line, "\n"));
    for (const int64_t bad : {int64_t{7}, int64_t{-9}, INT64_MAX, INT64_MIN}) {
      const Tensors client = Client(4, {0, bad, 1, 88});
      const std::string expected(Catch(kFailed, [&] { (*program_)(client); }).message());
      ASSERT_THAT(expected, HasSubstr("p.py:5"));
      EXPECT_EQ(FailureOf({Client(4), client, Client(4, {99, 0, 0, 0})}), expected);
    }
  }
}

TEST_F(Programs, AFailureOnTheCardComesBeforeALaterOneOnTheHost) {
  Define("    z = x[y]\n    assert len(x) > 9, 'later'\n    return z\n");
  EXPECT_THAT(FailureOf({Client(2, {0, 5})}), HasSubstr("index 5 is out of range"));
  EXPECT_THAT(FailureOf({Client(2), Client(2, {0, 5})}), HasSubstr("later"));
}

TEST_F(Programs, ALoopOnTheResultOfABadIndexEnds) {
  Define(R"(
    total = tb.float32(0)
    while total < 1:
        total = total + tb.sum(tb.abs(x[y]))
    return total
)");
  EXPECT_THAT(FailureOf({Client(1, {3})}), HasSubstr("index 3 is out of range"));
}

}  // namespace
}  // namespace tributary
