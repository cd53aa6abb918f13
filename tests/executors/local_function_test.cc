#include "executors/cpu/local_function.h"

#include <cstdlib>
#include <new>

#include "base/error.h"
#include "base/random.h"
#include "compiler/autodiff/reverse.h"
#include "compiler/ir/builder.h"
#include "gtest/gtest.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/storage/block_cache.h"
#include "tests/executors/random_code.h"
#include "tests/executors/traced_code.h"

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

TEST_F(LocalFunctions, APlanGivesTheBitsOfRunningOpByOp) {
  for (uint64_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const Code code = [seed](const Tensors& inputs) { return RandomCode(inputs, seed); };
    const LocalFunction function(Trace({2, 2, 1}, code));
    for (const auto [rows, n] : {std::pair(3, 37), {70, 37}, {3, 37}, {1, 37}, {70, 301}}) {
      const auto inputs = [rows, n] {
        return Tensors{Random({rows, n}, 1), Random({rows, n}, 2), Random({n}, 3)};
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
    for (const int64_t n : {1, 7, 30, 50, 70}) {
      const auto inputs = [n] {
        return Tensors{Random({n, n}, 1), Random({n, n}, 2), Random({n, n}, 3)};
      };
      ExpectTheBitsOfRunningOpByOp(function, code, inputs, context);
    }
  }
}

TEST_F(LocalFunctions, AnUpdateByAProductIsOneKernelThatWritesInPlace) {
  const ir::Expr update = Trace({2, 2, 2}, [](const Tensors& x) {
    return Tensors{x[0] - 0.1 * Apply("ops.matmul", {x[1], x[2]}, {true, false})};
  });
  Value arguments = ToValue({Random({200, 300}, 1), Random({10, 200}, 2), Random({10, 300}, 3)});
  EXPECT_EQ(ScheduleOf(update, arguments).calls.size(), 1);
  const void* const memory = arguments[0].tensor.data();
  EXPECT_EQ(LocalFunction(update).Call(std::move(arguments), context)[0].tensor.data(), memory);
}

TEST_F(LocalFunctions, AnElementwiseChainIsOneKernelThatWritesInPlace) {
  const ir::Expr update =
      Trace({1, 1}, [](const Tensors& x) { return Tensors{x[0] - 0.1 * Tanh(x[1])}; });
  Value arguments = ToValue({Random({5000}, 1), Random({5000}, 2)});
  EXPECT_EQ(ScheduleOf(update, arguments).calls.size(), 1);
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
