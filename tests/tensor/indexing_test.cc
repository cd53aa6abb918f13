#include <optional>
#include <vector>

#include "tensor/core_functions.h"
#include "tensor/subscript.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

using Bound = std::optional<int64_t>;

// The positions that Python's `range(size)[start:stop:step]` holds.
std::vector<double> Sliced(int64_t size, Bound start, Bound stop, int64_t step) {
  const auto from_front = [size](int64_t i) { return i < 0 ? i + size : i; };
  std::vector<double> positions;
  int64_t passed = 0;
  for (int64_t n = 0; n < size; ++n) {
    const int64_t i = step > 0 ? n : size - 1 - n;
    if (start && (step > 0 ? i < from_front(*start) : i > from_front(*start))) continue;
    if (stop && (step > 0 ? i >= from_front(*stop) : i <= from_front(*stop))) break;
    if (passed++ % step == 0) positions.push_back(static_cast<double>(i));
  }
  return positions;
}

TEST(SubscriptTest, SlicesAsPythonDoes) {
  const Bound bounds[] = {{}, kInt64Min, -6, -5, -2, -1, 0, 1, 4, 5, kInt64Max};
  for (const int64_t size : {0, 1, 5}) {
    const Tensor x = Counting(kF32, {size});
    for (const int64_t step : Dims{kInt64Min, -2, -1, 1, 3, kInt64Max}) {
      for (const Bound start : bounds) {
        for (const Bound stop : bounds) {
          ASSERT_TRUE(Same(Subscript(x, {SliceIndex{start, stop, step}}),
                           Vector(kF32, Sliced(size, start, stop, step))))
              << testing::PrintToString(std::tuple(size, start, stop, step));
        }
      }
    }
  }
}

struct Case {
  std::vector<Index> indices;
  Dims dims;
  std::vector<double> positions;
};

// What NumPy selects from `arange(24).reshape(2, 3, 4)`.
std::vector<Case> Cases() {
  const SliceIndex all;
  const auto ints = [](const std::vector<double>& values) { return Vector(kI32, values); };
  const auto mask = [](const Dims& dims, const std::vector<double>& values) {
    return Array(DType::kBool, dims, values);
  };
  return {
      {{1, -1, 2}, {}, {22}},
      {{-1, 0}, {4}, {12, 13, 14, 15}},
      {{Ellipsis(), 1}, {2, 3}, {1, 5, 9, 13, 17, 21}},
      {{0, Ellipsis(), NewAxis(), 3}, {3, 1}, {3, 7, 11}},
      {{NewAxis(), 1, SliceIndex{.step = -2}, SliceIndex{1, 3}}, {1, 2, 2}, {21, 22, 13, 14}},
      {{all, SliceIndex{2, 1}}, {2, 0, 4}, {}},
      {{ints({1})}, {1, 3, 4}, {12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23}},
      {{ints({})}, {0, 3, 4}, {}},
      {{all, ints({2, -3}), ints({1, 3})}, {2, 2}, {9, 3, 21, 15}},
      {{ints({0, 1}), all, ints({1, 3})}, {2, 3}, {1, 5, 9, 15, 19, 23}},
      {{1, all, ints({0, 3})}, {2, 3}, {12, 16, 20, 15, 19, 23}},
      {{all, 1, ints({0, 3, 2})}, {2, 3}, {4, 7, 6, 16, 19, 18}},
      {{all, ints({0, 1, 2}), NewAxis(), ints({3})}, {3, 2, 1}, {3, 15, 7, 19, 11, 23}},
      {{all, ints({0, 1, 2}), Ellipsis(), ints({3})}, {3, 2}, {3, 15, 7, 19, 11, 23}},
      {{Array(kI64, {2, 1}, {1, 0}), ints({0, 2}), 1}, {2, 2}, {13, 21, 1, 9}},
      {{mask({2, 3}, {0, 1, 0, 0, 0, 1})}, {2, 4}, {4, 5, 6, 7, 20, 21, 22, 23}},
      {{mask({2, 3}, {0, 1, 0, 0, 0, 1}), ints({0, 3})}, {2}, {4, 23}},
      {{0, Ellipsis(), mask({4}, {1, 0, 0, 1})}, {2, 3}, {0, 4, 8, 3, 7, 11}},
      {{all, mask({3}, {0, 0, 0})}, {2, 0, 4}, {}},
  };
}

TEST(SubscriptTest, SelectsAsNumpyDoes) {
  for (const DType dtype : kAllDTypes) {
    int number = 0;
    for (const Case& c : Cases()) {
      SCOPED_TRACE(number++);
      EXPECT_TRUE(Same(Subscript(Counting(dtype, {2, 3, 4}), c.indices),
                       Array(dtype, c.dims, c.positions)));
    }
  }
}

TEST(SubscriptTest, RefusesBadIndices) {
  const Tensor x = Counting(kF32, {2, 3});
  const Tensor pair = Vector(kI64, {0, 1});
  for (const int64_t index : Dims{2, -3, kInt64Max, kInt64Min}) {
    EXPECT_ERROR("index", Subscript(x, {index}));
    EXPECT_ERROR("index", Subscript(x, {index, pair}));
    EXPECT_ERROR("index", UpdateAt(x, {index}, 0, Combine::kSet));
  }
  EXPECT_ERROR("index", Subscript(x, {0, Vector(kI64, {3})}));
  EXPECT_ERROR("index", Subscript(x, {0, 0, 0}));
  EXPECT_ERROR("index", Subscript(x, {Ellipsis(), Ellipsis()}));
  EXPECT_ERROR("index", Subscript(x, {SliceIndex{.step = 0}}));
  EXPECT_ERROR("index", Subscript(x, {Tensor::Bool(true)}));
  EXPECT_ERROR("index", Subscript(Counting(kF32, {0, 3}), {0}));
  EXPECT_ERROR("type", Subscript(x, {1.0}));
  EXPECT_ERROR("type", Subscript(x, {SliceIndex{0.5}}));
  EXPECT_ERROR("shape", Subscript(x, {Vector(DType::kBool, {1, 0, 1})}));
  EXPECT_ERROR("shape", Subscript(x, {pair, Vector(kI64, {0, 1, 2})}));
  EXPECT_ERROR("shape", UpdateAt(x, {0}, pair, Combine::kSet));
}

TEST(UpdateAtTest, WritesWhereSubscriptReads) {
  for (const DType dtype : {kU8, kI64, kF32, kF64, DType::kString}) {
    for (const Case& c : Cases()) {
      for (const bool add : {false, true}) {
        if (add && dtype == DType::kString) continue;
        const Tensor x = Counting(dtype, {2, 3, 4});
        const Tensor values = Digits(dtype, c.dims, 1);
        std::vector<double> expected = Values(x);
        for (size_t i = 0; i < c.positions.size(); ++i) {
          double& element = expected[static_cast<size_t>(c.positions[i])];
          element = (add ? element : 0) + Values(values)[i];
        }
        EXPECT_TRUE(Same(UpdateAt(x, c.indices, values, add ? Combine::kAdd : Combine::kSet),
                         Array(dtype, x.dims(), expected)));
        EXPECT_TRUE(Same(x, Counting(dtype, x.dims())));
      }
    }
  }
}

TEST(UpdateAtTest, RepeatedIndicesAccumulateOrKeepTheLast) {
  const Tensor x = Vector(kF32, {10, 20, 30});
  const Tensor indices = Vector(kI64, {2, 0, -1});
  const Tensor values = Vector(kF32, {1, 2, 3});
  EXPECT_TRUE(Same(UpdateAt(x, {indices}, values, Combine::kAdd), Vector(kF32, {12, 20, 34})));
  EXPECT_TRUE(Same(UpdateAt(x, {indices}, values, Combine::kSet), Vector(kF32, {2, 20, 3})));
  EXPECT_TRUE(Same(UpdateAt(x, {x > 10}, 0, Combine::kSet), Vector(kF32, {10, 0, 0})));
}

TEST(IndexingTest, TakesAndFlips) {
  const Tensor x = Counting(kF64, {2, 3});
  EXPECT_TRUE(Same(Eval("take", {x, Vector(kU8, {5, 0})}), Vector(kF64, {5, 0})));
  EXPECT_TRUE(
      Same(Take(x, Array(kI64, {2, 1}, {2, -3}), -1), Array(kF64, {2, 2, 1}, {2, 0, 5, 3})));
  EXPECT_TRUE(Same(TakeAlongAxis(x, Array(kI64, {2, 1}, {2, 0}), 1), Array(kF64, {2, 1}, {2, 3})));
  EXPECT_TRUE(
      Same(TakeAlongAxis(x, Array(kI64, {1, 3}, {1, 0, 1}), 0), Array(kF64, {1, 3}, {3, 1, 5})));
  EXPECT_TRUE(Same(Eval("flip", {x}), Array(kF64, {2, 3}, {5, 4, 3, 2, 1, 0})));
  EXPECT_TRUE(Same(Eval("flip", {x, -1}), Array(kF64, {2, 3}, {2, 1, 0, 5, 4, 3})));
}

}  // namespace
}  // namespace tributary
