#include <array>
#include <thread>
#include <vector>

#include "base/thread_pool.h"
#include "hwy/targets.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

// The last two dimensions of each operand are its matrices, and the rest broadcast to `dims`.
Tensor SlowProduct(const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b,
                   const Dims& dims) {
  const int64_t terms = a.dims().end()[transpose_a ? -2 : -1];
  return Tabulate(a.dtype(), dims, [&](const Dims& index) {
    Dims i = index;
    Dims j = index;
    i.end()[transpose_a ? -1 : -2] = index.end()[-2];
    j.end()[transpose_b ? -2 : -1] = index.back();
    double sum = 0;
    for (int64_t k = 0; k < terms; ++k) {
      i.end()[transpose_a ? -2 : -1] = j.end()[transpose_b ? -1 : -2] = k;
      sum += At(a, i) * At(b, j);
    }
    return sum;
  });
}

// The sums pass 256, above which bfloat16 would round them. The last sizes take several panels.
TEST(MatmulTest, Accumulates16BitFactorsInFloat32) {
  using enum DType;
  const int64_t sizes[][4] = {{1, 1, 1, 1},  {1, 1, 70, 3},   {1, 5, 1, 4},
                              {3, 4, 35, 1}, {1, 33, 65, 19}, {1, 2, 260, 4100}};
  const std::pair<DType, DType> pairs[] = {
      {kBFloat16, kBFloat16}, {kFloat16, kFloat16}, {kFloat32, kBFloat16}, {kFloat16, kFloat32}};
  for (const auto& [batch, m, k, n] : sizes) {
    for (const int flags : {0, 1, 2, 3}) {
      const bool ta = (flags & 1) != 0, tb = (flags & 2) != 0;
      const Tensor a = Digits(kF32, {batch, ta ? k : m, ta ? m : k}, 1);
      const Tensor b = Digits(kF32, {batch, tb ? n : k, tb ? k : n}, 2);
      const Tensor expected = SlowProduct(a, ta, b, tb, {batch, m, n});
      for (const auto& [left, right] : pairs) {
        EXPECT_TRUE(Same(Apply("ops.mixed_matmul", {AsType(a, left), AsType(b, right)}, {ta, tb}),
                         expected))
            << a.spec().ToString() << " " << Name(left) << " " << Name(right) << " " << flags;
      }
    }
  }
}

TEST(MatmulTest, MultipliesWithEitherSideTransposed) {
  const int64_t sizes[][4] = {{1, 1, 1, 1},  {1, 1, 17, 1},   {1, 17, 1, 3},   {1, 1, 5, 33},
                              {1, 33, 5, 1}, {1, 3, 1025, 2}, {1, 65, 19, 67}, {3, 4, 5, 6},
                              {2, 1, 7, 3},  {2, 3, 7, 1},    {2, 3, 1, 4},    {5, 1, 1, 1},
                              {2, 3, 0, 4},  {0, 3, 2, 4},    {1, 0, 2, 4},    {1, 3, 2, 0}};
  for (const DType dtype : {kU8, kI32, kI64, kF32, kF64}) {
    for (const auto& [batch, m, k, n] : sizes) {
      for (const int flags : {0, 1, 2, 3}) {
        const bool ta = flags & 1;
        const bool tb = flags & 2;
        const Tensor a = Digits(dtype, {batch, ta ? k : m, ta ? m : k}, 1);
        const Tensor b = Digits(dtype, {batch, tb ? n : k, tb ? k : n}, 2);
        EXPECT_TRUE(
            Same(Apply("ops.matmul", {a, b}, {ta, tb}), SlowProduct(a, ta, b, tb, {batch, m, n})))
            << ToString(a.dims()) << ToString(b.dims()) << ta << tb;
      }
    }
  }
}

// Every size of a tile, and products that take several panels and runs of k.
TEST(MatmulTest, ThinProductsAreRightInEveryInstructionSet) {
  std::vector<std::array<int64_t, 3>> sizes = {{50, 3, 9}, {2, 70, 300}, {3, 9, 530}};
  for (int64_t n = 1; n <= 70; n += 3) sizes.push_back({n % 7 + 1, n % 37 + 1, n});
  for (const DType dtype : {kF32, kF64}) {
    for (const auto& [m, k, n] : sizes) {
      for (const auto& [ta, tb] : {std::pair{false, false}, {true, false}, {false, true}}) {
        const Tensor a = Digits(dtype, {ta ? k : m, ta ? m : k}, 1);
        const Tensor b = Digits(dtype, {tb ? n : k, tb ? k : n}, 2);
        const Tensor expected = SlowProduct(a, ta, b, tb, {m, n});
        for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
          hwy::SetSupportedTargetsForTest(target);
          EXPECT_TRUE(Same(Apply("ops.matmul", {a, b}, {ta, tb}), expected))
              << hwy::TargetName(target) << ToString(a.dims()) << ToString(b.dims()) << ta << tb;
        }
        hwy::SetSupportedTargetsForTest(0);
      }
    }
  }
}

TEST(MatmulTest, BroadcastsBatches) {
  const Dims cases[][3] = {{{2, 3, 4}, {4, 5}, {2, 3, 5}},
                           {{3, 4}, {2, 4, 5}, {2, 3, 5}},
                           {{2, 1, 3, 4}, {5, 4, 2}, {2, 5, 3, 2}},
                           {{2, 3, 0}, {0, 5}, {2, 3, 5}},
                           {{1, 3, 4}, {0, 4, 5}, {0, 3, 5}}};
  for (const auto& [left, right, result] : cases) {
    const Tensor a = Digits(kF32, left, 1);
    const Tensor b = Digits(kF32, right, 2);
    EXPECT_TRUE(Same(Matmul(a, b), SlowProduct(a, false, b, false, result)));
  }
}

TEST(MatmulTest, DropsTheAxisOfAVector) {
  const Tensor v = Vector(kF32, {1, 10});
  const Tensor cube = Counting(kF32, {2, 2, 2});
  EXPECT_TRUE(Same(Matmul(v, v), Array(kF32, {}, {101})));
  EXPECT_TRUE(Same(Matmul(v, Counting(kF32, {2, 3})), Vector(kF32, {30, 41, 52})));
  EXPECT_TRUE(Same(Matmul(cube, v), Array(kF32, {2, 2}, {10, 32, 54, 76})));
  EXPECT_TRUE(Same(Matmul(v, cube), Array(kF32, {2, 2}, {20, 31, 64, 75})));
  EXPECT_TRUE(Same(Matmul(Vector(kF32, {}), Vector(kF32, {})), Array(kF32, {}, {0})));
  EXPECT_TRUE(Same(Eval("outer", {v, v + 1}), Array(kF32, {2, 2}, {2, 11, 20, 110})));
}

TEST(MatmulTest, KeepsNanInfinityAndSubnormals) {
  for (const DType dtype : {kF32, kF64}) {
    const Tensor a = Array(dtype, {4, 2}, {kNan, 1, kInf, 1, kInf, -kInf, 0x1p-140, 0});
    const Tensor b = Array(dtype, {2, 2}, {1, 0, 1, 1});
    EXPECT_TRUE(Same(Matmul(a, b),
                     Array(dtype, {4, 2}, {kNan, kNan, kInf, kNan, kNan, kNan, 0x1p-140, 0})));
  }
}

TEST(MatmulTest, LinearTransposesItsWeightAndAddsItsBias) {
  const Tensor weight = Counting(kF32, {3, 2});
  const Tensor bias = Vector(kF32, {100, 200, 300});
  EXPECT_TRUE(Same(Eval("nn.linear", {Vector(kF32, {1, 10}), weight, bias}),
                   Vector(kF32, {110, 232, 354})));
  const Tensor x = Digits(kF32, {4, 5, 2}, 1);
  EXPECT_TRUE(Same(Eval("nn.linear", {x, weight}), SlowProduct(x, false, weight, true, {4, 5, 3})));
  EXPECT_ERROR("shape", Eval("nn.linear", {bias, weight}));
}

TEST(MatmulTest, RefusesShapesThatDoNotMeet) {
  EXPECT_ERROR("shape", Matmul(Counting(kF32, {2, 3}), Counting(kF32, {2, 3})));
  EXPECT_ERROR("shape", Matmul(Counting(kF32, {2, 1, 1}), Counting(kF32, {3, 1, 1})));
  EXPECT_ERROR("shape", Matmul(2, Counting(kF32, {1})));
}

TEST(MatmulTest, TilesAlongEachSideMakeUpTheWholeProduct) {
  ThreadPool pool(3);
  const ThreadPool::Guest guest(&pool);
  const int64_t sizes[][4] = {
      {1, 700, 130, 101}, {1, 101, 130, 700}, {15, 70, 130, 75}, {1, 20, 400, 333}};
  for (const auto& [batch, m, k, n] : sizes) {
    for (const int flags : {0, 1, 2, 3}) {
      const bool ta = flags & 1, tb = flags & 2;
      const Tensor a = Digits(kI64, {batch, ta ? k : m, ta ? m : k}, 1);
      const Tensor b = Digits(kI64, {batch, tb ? n : k, tb ? k : n}, 2);
      EXPECT_TRUE(Same(Apply("ops.matmul", {AsType(a, kF32), AsType(b, kF32)}, {ta, tb}),
                       AsType(Apply("ops.matmul", {a, b}, {ta, tb}), kF32)))
          << ToString(a.dims()) << ToString(b.dims()) << ta << tb;
    }
  }
}

TEST(MatmulTest, GivesTheSameBitsOnEveryThread) {
  const Tensor a = Noise(kF32, {70, 300}, 1);
  const Tensor b = Noise(kF32, {70, 90}, 2);
  const auto product = [&] { return Apply("ops.matmul", {a, b}, {true, false}); };
  const Tensor expected = product();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 20; ++i) EXPECT_TRUE(Identical(product(), expected));
    });
  }
}

}  // namespace
}  // namespace tributary
