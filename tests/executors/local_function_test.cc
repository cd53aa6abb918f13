#include "executors/cpu/local_function.h"

#include <cstdlib>
#include <new>

#include "base/error.h"
#include "base/random.h"
#include "base/thread_pool.h"
#include "compiler/autodiff/reverse.h"
#include "compiler/ir/builder.h"
#include "executors/plan/plan.h"
#include "gtest/gtest.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/storage/block_cache.h"

namespace {

thread_local int64_t allocations = 0;

void* Counted(size_t bytes, size_t alignment) {
  ++allocations;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

// The library's own operator delete calls free. AddressSanitizer's would refuse these blocks.
#ifndef __SANITIZE_ADDRESS__
void* operator new(size_t bytes) { return Counted(bytes, alignof(std::max_align_t)); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return Counted(bytes, static_cast<size_t>(alignment));
}
#endif

namespace tributary {
namespace {

using Code = std::function<Tensors(const Tensors&)>;

Tensor Random(const Dims& dims, uint64_t seed) {
  RandomStream stream(seed);
  std::vector<float> values(Product(dims));
  for (float& value : values) value = static_cast<float>(stream.Normal());
  return Tensor::Of<float>(dims, values);
}

// `code` on float32 arrays of these ranks, whose dimensions only a run knows.
ir::Expr Trace(const std::vector<int>& ranks, const Code& code) {
  std::vector<ir::Type> types;
  types.reserve(ranks.size());
  for (const int rank : ranks)
    types.push_back(ir::Type::Tensor({DType::kFloat32, Dims(rank, kUnknown)}));
  return ir::Builder().Function(ir::Builder::ScopeKind::kLocal, ir::Type::Struct(types),
                                [&](const ir::Expr& parameter) {
                                  Tensors inputs;
                                  for (const ir::Expr& leaf : ir::Leaves(parameter))
                                    inputs.push_back(ir::ToTensor(leaf));
                                  std::vector<ir::Expr> outputs;
                                  for (const Tensor& output : code(inputs))
                                    outputs.push_back(ir::ToExpr(output));
                                  return ir::MakeStruct(outputs);
                                });
}

class LocalFunctions : public testing::Test {
 protected:
  const JobContext job;
  const Invocation invocation;
  const std::atomic<bool> cancelled = false;
  const Context context{job, invocation, cancelled};
};

// Random ops on earlier values, so that plans meet sharing, views, broadcasts and dead ends.
Tensors RandomCode(const Tensors& inputs, uint64_t seed) {
  RandomStream stream(seed);
  Tensors values = inputs;
  for (int i = 0; i < 14; ++i) {
    const Tensor a = values[values.size() - 1 - stream.Below(3)];
    const Tensor b = values[stream.Below(values.size())];
    const std::function<Tensor()> ops[] = {[&] { return a + b; },
                                           [&] { return b - a; },
                                           [&] { return Tanh(a * b); },
                                           [&] { return Maximum(a, 0.5); },
                                           [&] { return Where(a < 0, b, a); },
                                           [&] { return a - Max(b); },
                                           [&] { return StopGradient(b); },
                                           [&] { return Reshape(Flatten(a, 0, -1), ShapeOf(a)); },
                                           [&] { return Sum(a, Dims{-1}, {}, true); }};
    values.push_back(ops[stream.Below(std::size(ops))]());
  }
  return {values.back(), values[stream.Below(values.size())], values[stream.Below(values.size())]};
}

// Sums of products of square matrices, so that any value may be a factor, a base or both.
Tensors RandomUpdates(const Tensors& inputs, uint64_t seed) {
  RandomStream stream(seed);
  Tensors values = inputs;
  const auto any = [&] { return values[stream.Below(values.size())]; };
  for (int i = 0; i < 5; ++i) {
    const Tensor a = any(), b = any(), base = any();
    const Tensor product =
        Apply("ops.matmul", {a, b}, {stream.Below(2) == 0, stream.Below(2) == 0});
    const Tensor rate = Mean(any());
    const std::function<Tensor()> ops[] = {
        [&] { return base - 0.05 * product; },    [&] { return product * rate + base; },
        [&] { return product - base; },           [&] { return base + product; },
        [&] { return product + rate * product; }, [&] { return rate - rate * product; },
        [&] { return base - base * product; }};
    const Tensor sum = ops[stream.Below(std::size(ops))]();
    if (stream.Below(6) == 0) values.push_back(product);
    values.push_back(stream.Below(2) == 0 ? sum : Tanh(sum));
  }
  return {values.back(), any(), any()};
}

void ExpectTheBitsOfRunningOpByOp(const LocalFunction& function, const Code& code,
                                  const std::function<Tensors()>& inputs, const Context& context) {
  const Tensors expected = code(inputs());
  // Arguments that the caller holds must survive; those that it gives away may be overwritten.
  const Tensors held = inputs();
  Value given = ToValue(inputs());
  const Value results[] = {function.Call(ToValue(held), context),
                           function.Call(std::move(given), context)};
  for (size_t i = 0; i < expected.size(); ++i) {
    for (const Value& result : results) EXPECT_TRUE(Identical(result[i].tensor, expected[i]));
    EXPECT_TRUE(Identical(held[i], inputs()[i]));
  }
}

TEST_F(LocalFunctions, APlanGivesTheBitsOfRunningOpByOp) {
  for (uint64_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const Code code = [seed](const Tensors& inputs) { return RandomCode(inputs, seed); };
    const LocalFunction function(Trace({2, 2, 1}, code));
    for (const int64_t rows : {3, 70, 3, 1}) {
      const auto inputs = [rows] {
        return Tensors{Random({rows, 37}, 1), Random({rows, 37}, 2), Random({37}, 3)};
      };
      ExpectTheBitsOfRunningOpByOp(function, code, inputs, context);
    }
  }
}

TEST_F(LocalFunctions, UpdatesByProductsGiveTheBitsOfRunningOpByOp) {
  for (uint64_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const Code code = [seed](const Tensors& inputs) { return RandomUpdates(inputs, seed); };
    const LocalFunction function(Trace({2, 2, 2}, code));
    for (const int64_t n : {1, 7, 50, 70}) {
      const auto inputs = [n] {
        return Tensors{Random({n, n}, 1), Random({n, n}, 2), Random({n, n}, 3)};
      };
      ExpectTheBitsOfRunningOpByOp(function, code, inputs, context);
    }
  }
}

// Layers and products, on arrays that are large enough to be cut into tiles.
Tensors RandomLayers(const Tensors& inputs, uint64_t seed) {
  RandomStream stream(seed);
  Tensors values = {inputs[0], inputs[1]};
  const Attributes last = {int64_t{1}}, centred = {int64_t{1}, true};
  for (int i = 0; i < 6; ++i) {
    const Tensor a = values.back(), b = values[stream.Below(values.size())];
    const std::function<Tensor()> ops[] = {
        [&] { return nn::Softmax(a + inputs[2]); },
        [&] { return Apply("ops.log_softmax_backward", {a, nn::LogSoftmax(b, -1)}, last); },
        [&] { return Apply("ops.standardize_backward", {a, b, 1e-5}, centred); },
        [&] { return nn::Gelu(Where(a < b, a, inputs[2]), "none"); },
        [&] { return Tanh(Matmul(a, Apply("ops.matmul", {a, b}, {true, false}))); },
        [&] { return MatrixTranspose(MatrixTranspose(a) - Max(b, 1)) + Mean(b, 0); }};
    values.push_back(ops[stream.Below(std::size(ops))]());
  }
  return {values.back(), values[3], values[5]};
}

TEST_F(LocalFunctions, AnyNumberOfThreadsGivesTheBitsOfRunningOpByOp) {
  for (uint64_t seed = 0; seed < 12 && !HasFailure(); ++seed) {
    const Code code = [seed](const Tensors& inputs) { return RandomLayers(inputs, seed); };
    const LocalFunction function(Trace({2, 2, 1}, code));
    for (const auto [rows, columns] : {std::pair(1000, 200), {24, 1500}}) {
      const Tensors inputs = {Random({rows, columns}, 1), Random({rows, columns}, 2),
                              Random({columns}, 3)};
      const Tensors expected = code(inputs);
      for (const int threads : {1, 2, 7}) {
        ThreadPool pool(threads);
        const ThreadPool::Guest guest(&pool);
        const Value results = function.Call(ToValue(inputs), context);
        for (size_t i = 0; i < expected.size(); ++i)
          EXPECT_TRUE(Identical(results[i].tensor, expected[i])) << seed << " on " << threads;
      }
    }
  }
}

size_t CountKernels(const ir::Expr& function, const Value& arguments) {
  const plan::Routine routine(function);
  std::vector<Leaf> registers(routine.registers);
  for (size_t i = 0; i < arguments.size(); ++i) registers[routine.arguments[i]] = arguments[i];
  size_t count = 0;
  for (const plan::Instruction& instruction : routine.body.instructions)
    count += plan::Plan(std::get<plan::Segment>(instruction.kind), registers).kernel_count();
  return count;
}

TEST_F(LocalFunctions, AnUpdateByAProductIsOneKernelThatWritesInPlace) {
  const ir::Expr update = Trace({2, 2, 2}, [](const Tensors& x) {
    return Tensors{x[0] - 0.1 * Apply("ops.matmul", {x[1], x[2]}, {true, false})};
  });
  Value arguments = ToValue({Random({200, 300}, 1), Random({10, 200}, 2), Random({10, 300}, 3)});
  EXPECT_EQ(CountKernels(update, arguments), 1);
  const void* const memory = arguments[0].tensor.data();
  EXPECT_EQ(LocalFunction(update).Call(std::move(arguments), context)[0].tensor.data(), memory);
}

TEST_F(LocalFunctions, AnUpdateOfRowsIsOneKernelWithTheBitsOfTheDenseUpdate) {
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
    EXPECT_EQ(CountKernels(update, ToValue(inputs())), 1);
    ExpectTheBitsOfRunningOpByOp(LocalFunction(update), code, inputs, context);
    EXPECT_THROW(LocalFunction(update).Call(ToValue({Random({399, 9}, 1), inputs()[1]}), context),
                 Error);
  }
}

TEST_F(LocalFunctions, AnElementwiseChainIsOneKernelThatWritesInPlace) {
  const ir::Expr update =
      Trace({1, 1}, [](const Tensors& x) { return Tensors{x[0] - 0.1 * Tanh(x[1])}; });
  Value arguments = ToValue({Random({5000}, 1), Random({5000}, 2)});
  EXPECT_EQ(CountKernels(update, arguments), 1);
  const void* const memory = arguments[0].tensor.data();
  EXPECT_EQ(LocalFunction(update).Call(std::move(arguments), context)[0].tensor.data(), memory);
}

TEST_F(LocalFunctions, AGradientStepAllocatesNothingOnceItIsPlanned) {
  if (!kReusesBlocks) GTEST_SKIP();
  ir::Builder builder;
  const auto matrix = ir::Type::Tensor({DType::kFloat32, {kUnknown, kUnknown}});
  const ir::Expr step = builder.Function(
      ir::Builder::ScopeKind::kLocal, ir::Type::Struct({matrix, matrix}), [&](const ir::Expr& p) {
        const ir::Expr loss =
            builder.Function(ir::Builder::ScopeKind::kInline, matrix, [&](const ir::Expr& w) {
              return ir::ToExpr(
                  Mean(nn::LogSoftmax(Tanh(ir::ToTensor(ir::Select(p, 1)) * ir::ToTensor(w)), 1)));
            });
        const ir::Expr gradient =
            ir::Vjp(builder, loss, ir::Select(p, 0), {true}).PullBack({Tensor::Scalar(1.0F)});
        return ir::ToExpr(ir::ToTensor(ir::Select(p, 0)) - 0.1 * ir::ToTensor(gradient));
      });
  const LocalFunction function(step);
  const Tensor batch = Random({10, 33}, 1);
  Value state = ToValue({Random({1, 33}, 2)});
  const auto run = [&](int steps) {
    const int64_t before = allocations;
    for (int i = 0; i < steps; ++i) {
      state.push_back({batch});
      state = function.Call(std::move(state), context);
    }
    return allocations - before;
  };
  EXPECT_GT(run(3), 0);
  EXPECT_EQ(run(100), 0);
}

TEST_F(LocalFunctions, ShapesThatDoNotFitFailAndLeaveItUsable) {
  const LocalFunction add(Trace({1, 1}, [](const Tensors& x) { return Tensors{x[0] + x[1]}; }));
  EXPECT_THROW(add.Call(ToValue({Random({2}, 1), Random({3}, 1)}), context), Error);
  // More shapes than the cache holds.
  for (int64_t size = 0; size < 300; ++size) {
    const Tensor x = Random({size}, 1);
    ASSERT_TRUE(Identical(add.Call(ToValue({x, x}), context)[0].tensor, 2 * x));
  }
}

}  // namespace
}  // namespace tributary
