#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/random.h"
#include "executors/state_file.h"
#include "tensor/core_functions.h"
#include "tensor/sparse_rows.h"
#include "tests/executors/traced_code.h"

namespace tributary {
namespace {

using RowWork = LocalFunctions;

TEST_F(RowWork, AnUpdateOfRowsIsOneKernelWithTheBitsOfTheDenseUpdate) {
  const Tensor picked = Tensor::Of<int64_t>({2, 3}, std::vector<int64_t>{7, -1, 7, 0, 7, 399});
  for (const double rate : {0.1, -0.1, 0.0, double{INFINITY}}) {
    const Code code = [&](const Tensors& x) {
      const Tensor next = x[0] - rate * Scatter(ZerosLike(x[0]), picked, x[1], 0, true);
      return Tensors{next, x[1]};
    };
    // Half of the table is negative zeros.
    const auto inputs = [] {
      return Tensors{-nn::Relu(Random({400, 9}, 1)), Random({2, 3, 9}, 2)};
    };
    const ir::Expr update = Trace({2, 3}, code);
    EXPECT_EQ(ScheduleOf(update, ToValue(inputs())).calls.size(), 1);
    ExpectTheBitsOfRunningOpByOp(LocalFunction(update), code, inputs, context);
    EXPECT_THROW(LocalFunction(update).Call(ToValue({Random({399, 9}, 1), inputs()[1]}), context),
                 Error);
  }
}

constexpr int64_t kRows = 16384, kWidth = 16;

Tensor Picked(const Tensor& x) { return AsType(x, DType::kInt64); }

Tensor RandomRows(int64_t count, uint64_t seed) {
  RandomStream stream(seed);
  std::vector<float> rows(count);
  for (float& row : rows)
    row = static_cast<float>(static_cast<int64_t>(stream.Below(2 * kRows)) - kRows);
  return Tensor::Of<float>({count}, rows);
}

// The pieces of FedAvg on a table, each run by a plan of its own or else op by op.
class Round {
 public:
  explicit Round(const Context* context) : context_(context) {}

  // Returns the sum of the weighted updates of some clients.
  Tensor Sum(const Tensor& start, const Tensor& rate, std::span<const double> weights,
             int64_t picks, uint64_t seed) const {
    Tensor total = Run([](const Tensors& x) { return ZerosLike(x[0]); }, start);
    for (const double weight : weights) {
      Tensor w = start;
      for (int step = 0; step < 3; ++step) {
        w = Run(
            [](const Tensors& x) {
              const Tensor gradient = Tanh(Take(x[0], Picked(x[1]), 0)) + 1;
              return x[0] - x[2] * Scatter(ZerosLike(x[0]), Picked(x[1]), gradient, 0, true);
            },
            std::move(w), RandomRows(picks, seed++), rate);
      }
      Tensor update = Run([](const Tensors& x) { return x[0] - x[1]; }, start, std::move(w));
      total = Run([](const Tensors& x) { return x[0] + x[1] * x[2]; }, std::move(total),
                  std::move(update), Tensor::Scalar(static_cast<float>(weight)));
    }
    return total;
  }

  template <typename... Given>
  Tensor Run(Tensor (*code)(const Tensors&), Given&&... given) const {
    if (context_ == nullptr) return code({given...});
    const LocalFunction function(
        Trace({given.rank()...}, [code](const Tensors& x) { return Tensors{code(x)}; }));
    Value arguments;
    (arguments.push_back({std::forward<Given>(given)}), ...);
    return std::move(function.Call(std::move(arguments), *context_)[0].tensor);
  }

 private:
  const Context* context_;
};

// Half of it is negative zeros.
Tensor Table() { return -nn::Relu(Random({kRows, kWidth}, 1)); }

TEST_F(RowWork, ARoundWritesOnlyTheRowsThatItsClientsLookUp) {
  const Tensor start = Table(), rate = Tensor::Scalar(0.1F);
  const std::vector<double> weights = {3, 0.5};
  const Tensor total = Round(&context).Sum(start, rate, weights, 50, 1);
  EXPECT_FALSE(HasNan(ToValue({total})));
  ASSERT_NE(total.sparse_rows(), nullptr);
  int written = 0;
  for (const uint64_t word : total.sparse_rows()->written()) written += std::popcount(word);
  EXPECT_LE(written, 2 * 3 * 50);
  EXPECT_TRUE(Identical(total, Round(nullptr).Sum(start, rate, weights, 50, 1)));
  EXPECT_EQ(total.sparse_rows(), nullptr);
  EXPECT_TRUE(Identical(start, Table()));
}

TEST_F(RowWork, GivesTheBitsOfTheDenseRoundForAnyTableRateAndWeights) {
  const auto round = [](const Round& way, const Tensor& start, float rate,
                        const std::vector<double>& weights, int64_t picks) {
    Tensor left = way.Sum(start, Tensor::Scalar(rate), weights, picks, 1);
    const Tensor right = way.Sum(start, Tensor::Scalar(rate), weights, picks, 100);
    Tensor both = way.Run([](const Tensors& x) { return x[0] + x[1]; }, std::move(left), right);
    const Tensor negated = way.Run([](const Tensors& x) { return x[0] / -3; }, both);
    both = way.Run([](const Tensors& x) { return x[0] + x[1]; }, Tensor(negated), right);
    return Tensors{right.Rows(5, 900), negated, both,
                   way.Run([](const Tensors& x) { return x[0] - x[1]; }, start, negated)};
  };
  const Tensor spoiled = Scatter(Table(), 77, INFINITY, 0, false);
  for (const Tensor& start : {Table(), spoiled}) {
    for (const float rate : {0.1F, -0.1F, INFINITY}) {
      for (const auto& [weights, picks] : {std::pair(std::vector{2.0, -1.0}, 40),
                                           {{0.0, INFINITY, 1.0}, 40},
                                           {{1.0, 1.0, 1.0}, 2000}}) {
        const Tensors found = round(Round(&context), start, rate, weights, picks),
                      expected = round(Round(nullptr), start, rate, weights, picks);
        for (size_t i = 0; i < found.size(); ++i) {
          EXPECT_EQ(HasNan(ToValue({found[i]})), HasNan(ToValue({expected[i]})));
          EXPECT_TRUE(Identical(Where(IsNan(found[i]), 7, found[i]),
                                Where(IsNan(expected[i]), 7, expected[i])))
              << rate << ", " << weights[1] << ", result " << i;
        }
      }
    }
  }
}

TEST_F(RowWork, ATableThatIsChangedInPlaceIsNoLongerKnownToBeFinite) {
  Tensor table = Table();
  EXPECT_FALSE(HasNan(ToValue({table})));
  const void* const memory = table.data();
  table = Round(&context).Run([](const Tensors& x) { return Sqrt(x[0] - 1); }, std::move(table));
  EXPECT_EQ(table.data(), memory);
  EXPECT_TRUE(HasNan(ToValue({table})));
}

}  // namespace
}  // namespace tributary
