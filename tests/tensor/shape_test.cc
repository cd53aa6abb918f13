#include <algorithm>
#include <numeric>

#include "tensor/core_functions.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

TEST(ShapeTest, TransposesInEveryOrder) {
  for (const DType dtype : kAllDTypes) {
    for (const Dims& dims : {Dims{}, {17, 65}, {2, 3, 1, 5}, {3, 0, 2}}) {
      const Tensor x = Counting(dtype, dims);
      Dims order(dims.size());
      std::iota(order.begin(), order.end(), 0);
      do {
        Dims permuted;
        for (const int64_t axis : order) permuted.push_back(dims[axis]);
        EXPECT_TRUE(Same(PermuteDims(x, order), Tabulate(dtype, permuted, [&](const Dims& i) {
                           Dims source(i.size());
                           for (size_t k = 0; k < i.size(); ++k) source[order[k]] = i[k];
                           return At(x, source);
                         })));
      } while (std::ranges::next_permutation(order).found);
    }
  }
}

TEST(ShapeTest, ConcatenatesAlongAnyAxis) {
  for (const DType dtype : kAllDTypes) {
    for (const int axis : {0, 1, 2}) {
      Tensors parts;
      Dims dims = {2, 3, 5};
      for (const int64_t length : {3, 0, 1, 17}) {
        dims[axis] = length;
        parts.push_back(Digits(dtype, dims, length));
      }
      dims[axis] = 21;
      EXPECT_TRUE(Same(Concat(parts, axis - 3), Tabulate(dtype, dims, [&](Dims i) {
                         auto part = parts.begin();
                         while (i[axis] >= part->dims()[axis]) i[axis] -= part++->dims()[axis];
                         return At(*part, i);
                       })));
    }
  }
}

TEST(ShapeTest, JoinsInTheCommonDType) {
  const Tensor a = Vector(kI32, {1, 2});
  const Tensor b = Vector(kF32, {3, 4});
  EXPECT_TRUE(Same(Concat({a, Counting(kF32, {1, 2})}, std::nullopt), Vector(kF32, {1, 2, 0, 1})));
  EXPECT_TRUE(Same(Stack({a, b}, -1), Array(kF32, {2, 2}, {1, 3, 2, 4})));
  EXPECT_TRUE(Same(Stack({1, 2.5}, 0), Vector(kF32, {1, 2.5})));
  EXPECT_TRUE(Same(Stack({0.1, Strong(0.2)}, 0), Vector(kF64, {0.1, 0.2})));
  EXPECT_ERROR("shape", Concat({}, 0));
  EXPECT_ERROR("shape", Concat({a, Counting(kI32, {1, 2})}, 0));
  EXPECT_ERROR("shape", Stack({a, Counting(kI32, {3})}, 0));
}

TEST(ShapeTest, BroadcastsEveryDType) {
  for (const DType dtype : kAllDTypes) {
    const Tensor x = Counting(dtype, {3, 1, 2});
    EXPECT_TRUE(Same(BroadcastTo(x, {2, 3, 17, 2}),
                     Tabulate(dtype, {2, 3, 17, 2}, [&](const Dims& i) { return At(x, i); })));
    EXPECT_TRUE(Same(BroadcastTo(x, {3, 0, 2}), Counting(dtype, {3, 0, 2})));
    EXPECT_ERROR("shape", BroadcastTo(x, {1, 1, 2}));
  }
}

TEST(ShapeTest, ReshapesWithoutCopying) {
  const Tensor x = Counting(kF32, {2, 1, 6});
  const std::pair<Tensor, Dims> cases[] = {
      {Reshape(x, {3, -1}), {3, 4}},     {Reshape(x, {-1, 2}), {6, 2}},
      {Eval("flatten", {x}), {12}},      {Flatten(x, 1, -1), {2, 6}},
      {ExpandDims(x, -1), {2, 1, 6, 1}}, {Eval("squeeze", {x}), {2, 6}},
      {Eval("squeeze", {x, -2}), {2, 6}}};
  for (const auto& [result, dims] : cases) {
    EXPECT_TRUE(Same(result, Counting(kF32, dims)));
    EXPECT_EQ(result.data(), x.data());
  }
  EXPECT_EQ(Reshape(Counting(kF32, {0, 2, 3}), {0, -1}).dims(), (Dims{0, 6}));
}

TEST(ShapeTest, MovesAxes) {
  const Tensor x = Counting(kF32, {2, 3, 4});
  EXPECT_EQ(Eval("transpose", {x}).dims(), (Dims{4, 3, 2}));
  EXPECT_EQ(Eval("matrix_transpose", {x}).dims(), (Dims{2, 4, 3}));
  EXPECT_EQ(MoveAxis(x, 0, -1).dims(), (Dims{3, 4, 2}));
  EXPECT_EQ(MoveAxis(x, -1, 0).dims(), (Dims{4, 2, 3}));
  EXPECT_EQ(SwapAxes(x, 1, 0).dims(), (Dims{3, 2, 4}));
}

TEST(ShapeTest, RefusesImpossibleShapes) {
  const Tensor x = Counting(kF32, {2, 3});
  EXPECT_ERROR("shape", Reshape(x, {4, -1}));
  EXPECT_ERROR("shape", Reshape(x, {-1, -1}));
  EXPECT_ERROR("shape", Reshape(x, {-2, -3}));
  EXPECT_ERROR("type", Reshape(x, {2.0, 3}));
  EXPECT_ERROR("shape", PermuteDims(x, Dims{0, 0}));
  EXPECT_ERROR("shape", ExpectShape(x, {3, 2}));
  EXPECT_ERROR("shape", Eval("squeeze", {x, 0}));
  EXPECT_ERROR("shape", Eval("squeeze", {Counting(kF32, {0, 3}), 1}));
  EXPECT_ERROR("shape", Eval("squeeze", {Counting(kF32, {}), 0}));
  EXPECT_ERROR("limit", Eval("zeros", {Dims{1 << 30, 1 << 30, 1 << 30}}));
  EXPECT_ERROR("limit", Eval("zeros", {Dims(kMaxRank + 1, 1)}));
}

TEST(CreationTest, Fills) {
  EXPECT_TRUE(Same(Eval("zeros", {2}), Vector(kF32, {0, 0})));
  EXPECT_TRUE(Same(Eval("ones", {2, DType::kBool}), Vector(DType::kBool, {1, 1})));
  EXPECT_TRUE(Same(Eval("full", {2, 7}), Vector(kI64, {7, 7})));
  EXPECT_TRUE(Same(Eval("full", {Dims{}, 0.5}), Array(kF32, {}, {0.5})));
  EXPECT_TRUE(Same(Eval("full_like", {Counting(kF64, {2}), 0.1}), Vector(kF64, {0.1, 0.1})));
  EXPECT_TRUE(Same(Eval("ones_like", {Counting(kU8, {1})}), Vector(kU8, {1})));
  EXPECT_TRUE(Same(Eval("eye", {2, 3, 1}), Array(kF32, {2, 3}, {0, 1, 0, 0, 0, 1})));
  EXPECT_TRUE(Same(Placeholder({DType::kString, {kUnknown, 2}}), Counting(DType::kString, {0, 2})));
  EXPECT_TRUE(Same(Placeholder({kF64, {}, true}), 0.0));
}

TEST(CreationTest, MakesRanges) {
  EXPECT_TRUE(Same(Eval("arange", {1025}), Counting(kI64, {1025})));
  EXPECT_TRUE(Same(Eval("arange", {5, -2, -3}), Vector(kI64, {5, 2, -1})));
  EXPECT_TRUE(Same(Eval("arange", {-3}), Vector(kI64, {})));
  EXPECT_TRUE(Same(Eval("arange", {0, 1, 0.3}), Vector(kF32, {0, 0.3, 0.6, 0.9})));
  EXPECT_TRUE(Same(Eval("arange", {1.0, 0}), Vector(kF32, {})));
  EXPECT_TRUE(Same(Eval("linspace", {0.2, 0.9, 2, kF64}), Vector(kF64, {0.2, 0.9})));
  EXPECT_TRUE(
      Same(Eval("linspace", {0, 1, 4}, {{"endpoint", false}}), Vector(kF32, {0, 0.25, 0.5, 0.75})));
  EXPECT_TRUE(Same(Eval("linspace", {3, 9, 1}), Vector(kF32, {3})));
  EXPECT_TRUE(Same(Eval("linspace", {0, 49, 50, kI64}), Counting(kI64, {50})));
  EXPECT_ERROR("arithmetic", Eval("arange", {0, 1, 0.0}));
}

}  // namespace
}  // namespace tributary
