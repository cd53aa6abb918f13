#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "base/thread_pool.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tests/executors/random_code.h"
#include "tests/executors/traced_code.h"

namespace tributary {
namespace {

using Bands = LocalFunctions;

// Which NaN an instruction passes on depends on the order of its operands.
Tensor WithOneNan(const Tensor& x) { return Where(IsNan(x), NAN, x); }

void ExpectTheBitsOnAnyThreads(const Code& code, const std::function<Tensors()>& inputs,
                               const Context& context) {
  std::vector<int> ranks;
  for (const Tensor& input : inputs()) ranks.push_back(input.rank());
  const LocalFunction function(Trace(ranks, code));
  const Tensors expected = code(inputs());
  for (const int threads : {1, 2, 7}) {
    ThreadPool pool(threads);
    const ThreadPool::Guest guest(&pool);
    Value given = ToValue(inputs());
    const Value results = function.Call(std::move(given), context);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(Identical(WithOneNan(results[i].tensor), WithOneNan(expected[i])))
          << "result " << i << " on " << threads;
  }
}

TEST_F(Bands, RandomLayersGiveTheBitsOfRunningOpByOp) {
  for (uint64_t seed = 0; seed < 12 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    for (const auto [rows, columns] : {std::pair(1000, 200), {24, 1500}}) {
      ExpectTheBitsOnAnyThreads([seed](const Tensors& x) { return RandomLayers(x, seed); },
                                [rows, columns] {
                                  return Tensors{Random({rows, columns}, 1),
                                                 Random({rows, columns}, 2), Random({columns}, 3)};
                                },
                                context);
    }
  }
}

TEST_F(Bands, SoDoTheirDerivativesOnNanInfinitiesAndFullyMaskedRows) {
  const auto inputs = [] {
    const Dims dims = {512, 150};
    const Tensor row = Reshape(Iota(dims[0]), {dims[0], 1}), column = Iota(dims[1]);
    const auto spoiled = [&](const Tensor& x, int at, double value) {
      return Where(Equal(row, at) & Equal(column, 3), value, x);
    };
    const Tensor mask = Where((column > row) | Equal(row, 40), -INFINITY, Random(dims, 2));
    return Tensors{
        spoiled(spoiled(spoiled(Random(dims, 1), 10, NAN), 200, INFINITY), 511, -INFINITY), mask,
        Random({dims[1]}, 3)};
  };
  for (uint64_t seed = 0; seed < 10 && !HasFailure(); ++seed) {
    Code code = [seed](const Tensors& x) { return RandomRowLayers(x, seed); };
    for (int order = 0; order <= 2; ++order) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", order " << order);
      const Code first_only = [code](const Tensors& x) { return Tensors{code(x)[0]}; };
      EXPECT_GT(Mean(AsType(IsFinite(code(inputs())[0]), DType::kFloat32)).As<double>(), 0.5);
      ExpectTheBitsOnAnyThreads(code, inputs, context);
      code = Differentiated(first_only);
    }
  }
}

TEST_F(Bands, SoDoesTheGradientOfAConvolutionalNetwork) {
  const Code code = Differentiated([](const Tensors& x) {
    const auto convolve = [](const Tensor& images, const Tensor& weight, int64_t stride,
                             int64_t groups) {
      return Apply("ops.conv2d", {images, weight},
                   {Dims{stride, stride}, Dims{1, 1, 1, 1}, Dims{1, 1}, groups});
    };
    const Tensor first = convolve(x[0], x[1], 1, 1);
    const Tensor normed = Apply("ops.standardize", {first, 1e-5}, {int64_t{2}, true});
    const Tensor second = convolve(nn::Relu(normed * x[2] + x[2]), x[3], 1, 1);
    const Tensor pooled =
        Apply("ops.max_pool2d", {second + first}, {Dims{2, 2}, Dims{2, 2}, Dims(4, 0)});
    return Tensors{Clip(convolve(pooled, x[4], 2, 16), 0, 6)};
  });
  for (const auto [images, side] : {std::pair(6, 32), {1, 70}}) {
    ExpectTheBitsOnAnyThreads(
        code,
        [images, side] {
          return Tensors{Random({images, 3, side, side}, 1), Random({16, 3, 3, 3}, 2),
                         Random({16, 1, 1}, 3), Random({16, 16, 3, 3}, 4) / 9,
                         Random({16, 1, 3, 3}, 5)};
        },
        context);
  }
}

TEST_F(Bands, AProductTakesItsBiasActivationAndResidualIntoOneBand) {
  const Code code = [](const Tensors& x) {
    return Tensors{x[0] + nn::Relu(TimesTransposed(x[0], x[1]) + x[2])};
  };
  const auto inputs = [] {
    return Tensors{Random({1001, 90}, 1), Random({90, 90}, 2), Random({90}, 3)};
  };
  ExpectTheBitsOnAnyThreads(code, inputs, context);
  ExpectTheBitsOnAnyThreads(Differentiated(code), inputs, context);
  EXPECT_LT(ScheduleOf(Trace({2, 2, 1}, code), ToValue(inputs())).arena_bytes,
            sizeof(float) * 1001 * 90 / 2);
}

TEST_F(Bands, AttentionStoresNoSquareMatrix) {
  const Code code = Differentiated([](const Tensors& x) {
    return Tensors{
        Apply("ops.matmul", {nn::Softmax(TimesTransposed(x[0], x[1]) / 4), x[2]}, {false, false})};
  });
  const auto inputs = [] {
    return Tensors{Random({16, 256, 16}, 1), Random({16, 256, 16}, 2), Random({16, 256, 16}, 3)};
  };
  ExpectTheBitsOnAnyThreads(code, inputs, context);
  EXPECT_LT(ScheduleOf(Trace({3, 3, 3}, code), ToValue(inputs())).arena_bytes,
            sizeof(float) * 16 * 256 * 256);
}

TEST_F(Bands, AdamIsOnePassThatWritesInPlace) {
  const Code code = [](const Tensors& x) {
    const Tensor mean = 0.9 * x[1] + 0.1 * x[3], square = 0.999 * x[2] + 0.001 * (x[3] * x[3]);
    return Tensors{x[0] - 0.01 * (mean / 0.1) / (Sqrt(square / 0.001) + 1e-8), mean, square};
  };
  const auto inputs = [] {
    return Tensors{Random({100000}, 1), Random({100000}, 2), Abs(Random({100000}, 3)),
                   Random({100000}, 4)};
  };
  ExpectTheBitsOnAnyThreads(code, inputs, context);
  const ir::Expr step = Trace({1, 1, 1, 1}, code);
  Value arguments = ToValue(inputs());
  EXPECT_EQ(ScheduleOf(step, arguments).bands.size(), 1);
  std::vector<const void*> memory;
  for (const Leaf& argument : arguments) memory.push_back(argument.tensor.data());
  for (const Leaf& result : LocalFunction(step).Call(std::move(arguments), context))
    EXPECT_EQ(std::ranges::count(memory, result.tensor.data()), 1);
}

// Any value may be read in slabs by one band, whole by another, and be repeated in a third.
Tensors RandomBroadcasts(const Tensors& inputs, uint64_t seed) {
  RandomStream stream(seed);
  Tensors flat = {inputs[0] * 2 + 1}, deep = {ExpandDims(flat[0], 2) * inputs[1]}, results;
  const auto any = [&](const Tensors& values) { return values[stream.Below(values.size())]; };
  for (int i = 0; i < 10; ++i) {
    const Tensor a = any(flat), b = any(flat), c = any(deep), d = any(deep);
    const std::function<void()> steps[] = {
        [&] { flat.push_back(a * 0.5 - b); }, [&] { deep.push_back(ExpandDims(a, 2) * inputs[1]); },
        [&] { deep.push_back(c * Max(a) + d); },
        [&] { flat.push_back(Sum(c * Max(d), 2) + a + inputs[0]); },
        [&] { results.insert(results.end(), {a * a, c * c}); }};
    steps[stream.Below(std::size(steps))]();
  }
  results.push_back(Sum(deep.back() * Max(any(deep)), 2) + flat.back() + inputs[0]);
  return results;
}

TEST_F(Bands, ARepeatedCallStillReadsAllOfWhatItBroadcasts) {
  const auto inputs = [] { return Tensors{Random({256, 256}, 1), Random({4}, 2)}; };
  ExpectTheBitsOnAnyThreads(
      [](const Tensors& x) {
        const Tensor u = x[0] * 2 + 1, v = u * 3 - 1, a = v * v;
        const Tensor w = ExpandDims(u, 2) * x[1], b = w * w;
        return Tensors{Sum(w * (b[0][0][0] + a[0][0]), 2) + v + x[0], a, b};
      },
      inputs, context);
  for (uint64_t seed = 0; seed < 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    ExpectTheBitsOnAnyThreads([seed](const Tensors& x) { return RandomBroadcasts(x, seed); },
                              inputs, context);
  }
}

TEST_F(Bands, NoSlabOverwritesWhatALaterSlabReadsWhole) {
  const Code code = [](const Tensors& x) {
    const Tensor product =
        Apply("ops.conv2d", {x[0], x[0]}, {Dims{1, 1}, Dims{4, 4, 3, 3}, Dims{1, 1}, int64_t{1}});
    return Tensors{product, product + x[0]};
  };
  ExpectTheBitsOnAnyThreads(code, [] { return Tensors{Random({32, 32, 8, 8}, 1)}; }, context);
}

}  // namespace
}  // namespace tributary
