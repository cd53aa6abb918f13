#include "tensor/ops/nn/recurrent.h"

#include <string>

#include "base/thread_pool.h"
#include "tensor/autograd.h"
#include "tensor/core_functions.h"
#include "tests/tensor/arrays.h"

namespace tributary {
namespace {

// The textbook's equations, one time after another.
Tensors StepByStep(const std::string& cell, const Tensor& x, const Tensor& weights, Tensors state) {
  Tensors outputs;
  for (int64_t time = 0; time < x.dims()[0]; ++time) {
    const Tensor recalled = nn::Linear(state[0], weights);
    const int64_t width = x.dims()[3];
    const auto given = [&](int gate) { return Take(x[time], gate, 1); };
    const auto sum = [&](int gate) {
      return given(gate) + Narrow(recalled, 1, gate * width, width);
    };
    if (cell == "lstm") {
      state[1] = nn::Sigmoid(sum(2)) * state[1] + nn::Sigmoid(sum(0)) * Tanh(sum(3));
      state[0] = nn::Sigmoid(sum(1)) * Tanh(state[1]);
    } else {
      const Tensor update = nn::Sigmoid(sum(0));
      state[0] = (1 - update) * Tanh(given(3) + nn::Sigmoid(sum(1)) * sum(2)) + update * state[0];
    }
    outputs.push_back(state[0]);
  }
  state.insert(state.begin(), Stack(outputs));
  return state;
}

// The results, the gradients of a loss of them, and the gradients of a loss of those.
template <typename Layer>
Tensors WithDerivatives(const Layer& layer, const std::string& cell, DType dtype,
                        const Dims& dims) {
  const int64_t batch = dims[1], width = dims[3];
  Tensors inputs = {Noise(dtype, dims, 1),
                    Noise(dtype, {(cell == "lstm" ? 4 : 3) * width, width}, 2) / width,
                    Noise(dtype, {batch, width}, 3)};
  if (cell == "lstm") inputs.push_back(Noise(dtype, {batch, width}, 4));
  for (Tensor& input : inputs) input.set_requires_grad();
  Tensors last = layer(cell, inputs[0], inputs[1], {inputs.begin() + 2, inputs.end()}), all = last;
  for (int order = 0; order < 2; ++order) {
    Tensor loss = 0;
    for (const Tensor& each : last) loss = loss + Sum(each * each * Noise(dtype, each.dims(), 5));
    last = Grad(loss, inputs, {.record = true});
    all.insert(all.end(), last.begin(), last.end());
  }
  return all;
}

TEST(RecurrentTest, AgreesWithALoopUpToSecondDerivatives) {
  for (const std::string cell : {"lstm", "gru"}) {
    for (const auto& [dtype, tolerance] : {std::pair(kF64, 1e-12), {kF32, 1e-4}}) {
      for (const Dims& dims : {Dims{1, 1, 4, 1}, Dims{5, 3, 4, 7}, Dims{4, 9, 4, 70}}) {
        const Tensors found = WithDerivatives(Recur, cell, dtype, dims),
                      expected = WithDerivatives(StepByStep, cell, dtype, dims);
        ASSERT_EQ(found.size(), expected.size());
        for (size_t i = 0; i < found.size(); ++i) {
          ASSERT_EQ(found[i].dims(), expected[i].dims());
          EXPECT_LE(Max(Abs(found[i] - expected[i])).As<double>(),
                    tolerance * Max(Abs(expected[i])).As<double>())
              << cell << ", " << ToString(dims) << ", result " << i;
        }
      }
    }
  }
}

TEST(RecurrentTest, GivesTheSameBitsOnSeveralThreads) {
  const Dims dims = {3, 40, 4, 130};
  const Tensors alone = WithDerivatives(Recur, "lstm", kF32, dims);
  ThreadPool pool(3);
  const ThreadPool::Guest guest(&pool);
  const Tensors shared = WithDerivatives(Recur, "lstm", kF32, dims);
  for (size_t i = 0; i < alone.size(); ++i)
    EXPECT_TRUE(Identical(alone[i].Detach(), shared[i].Detach())) << i;
}

TEST(RecurrentTest, AnEmptySequenceKeepsItsState) {
  Tensor hidden = Noise(kF32, {2, 3}, 1);
  hidden.set_requires_grad();
  const Tensors results =
      Recur("gru", Noise(kF32, {0, 2, 4, 3}, 2), Noise(kF32, {9, 3}, 3), {hidden});
  EXPECT_EQ(results[0].dims(), (Dims{0, 2, 3}));
  EXPECT_TRUE(Same(results[1].Detach(), hidden.Detach()));
  EXPECT_TRUE(Same(Grad(Sum(results[1]), {hidden})[0], Full({2, 3}, 1, kF32)));
}

}  // namespace
}  // namespace tributary
