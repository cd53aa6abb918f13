#include "executors/local/private_sums.h"

#include <atomic>
#include <numeric>

#include "base/error.h"
#include "base/thread_pool.h"
#include "executors/local/safeguards.h"
#include "tensor/storage/memory_budget.h"
#include "tests/executors/traced_code.h"

namespace tributary {
namespace {

class PrivateSums : public LocalFunctions {
 protected:
  // Without noise or clipping, the sum of what `contribute` gives for each of the rows 0 to 199.
  double Sum(Contribute contribute, int threads) {
    const auto array = [](Dims dims) {
      return ir::Type::Tensor({DType::kFloat64, std::move(dims)});
    };
    const plan::PrivateCall call{.id = ir::IntrinsicId::kPrivateSum,
                                 .argument = ir::Type::Struct({ir::Type::Struct({}), array({200}),
                                                               ir::Type::Struct({array({1})}),
                                                               array({1}), array({}), array({1})}),
                                 .is_factored = {false}};
    std::vector<double> rows(200);
    std::iota(rows.begin(), rows.end(), 0);
    const auto one = [](double x) { return Tensor::Of<double>({1}, {x}); };
    Safeguards safeguards;
    safeguards.units = [](const Client&, int64_t) -> const Units* { return nullptr; };
    safeguards.charge_rows = [](const Client&, const privacy::Mechanism&) {};
    safeguards.excuse = [](const Error&) {};
    const Client client{0, "site"};
    Context at_client = context;
    at_client.client = &client;
    at_client.safeguards = &safeguards;
    ThreadPool pool(threads);
    const ThreadPool::Guest guest(&pool);
    const Tensors leaves = {Tensor::Of<double>({200}, rows), one(0), one(256), Tensor::Scalar(1.0),
                            one(0)};
    return RunPrivately(call, ToValue(leaves), contribute, at_client)[0].tensor.As<double>();
  }
};

TEST_F(PrivateSums, ThreadsThatShareTheUnitsGiveTheSameSum) {
  const auto odd_rows = [](Value row, const Context&) -> Contribution {
    if (row[0].tensor.As<int>() % 2 == 0) throw Error("assert", "the row is even");
    return {std::move(row), 0};
  };
  const double alone = Sum({odd_rows, [] {}}, 1);
  EXPECT_NEAR(alone, 100 * 100, 1);
  for (const int threads : {2, 7}) EXPECT_EQ(Sum({odd_rows, [] {}}, threads), alone);
}

TEST_F(PrivateSums, AUnitIsNotDroppedForMemoryThatOthersHold) {
  std::atomic<bool> is_held = true;
  const auto contribute = [&](Value row, const Context&) -> Contribution {
    const int number = row[0].tensor.As<int>();
    // Only the last row is too large by itself.
    if (number == 199 || (number > 150 && is_held)) throw Error(MemoryBudget::kCode, "no memory");
    return {std::move(row), 0};
  };
  EXPECT_NEAR(Sum({contribute, [&] { is_held = false; }}, 4), 198 * 99.5, 1);
}

}  // namespace
}  // namespace tributary
