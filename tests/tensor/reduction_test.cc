#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "tensor/dispatch.h"
#include "tensor/functions.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

using Line = std::vector<double>;

// With the reduced axes kept.
Tensor Reduced(const Tensor& x, const Dims& axes, DType dtype, double (*reduce)(const Line&)) {
  Dims kept = x.dims();
  for (const int64_t axis : axes) kept[axis] = 1;
  std::vector<Line> groups(Product(kept));
  ForEachIndex(x.dims(), [&](const Dims& i) { groups[Offset(kept, i)].push_back(At(x, i)); });
  return Tabulate(dtype, kept, [&](const Dims& i) { return reduce(groups[Offset(kept, i)]); });
}

// Replaces each line along `axis` by what `transform` makes of it.
Tensor Along(const Tensor& x, int axis, DType dtype, const std::function<Line(Line)>& transform) {
  Dims others = x.dims();
  others[axis] = 1;
  std::vector<Line> lines(Product(others));
  ForEachIndex(x.dims(), [&](const Dims& i) { lines[Offset(others, i)].push_back(At(x, i)); });
  for (Line& line : lines) line = transform(line);
  return Tabulate(dtype, x.dims(),
                  [&](const Dims& i) { return lines[Offset(others, i)][i[axis]]; });
}

double Total(const Line& x) {
  return static_cast<double>(std::accumulate(x.begin(), x.end(), 0.0L));
}
double Average(const Line& x) { return Total(x) / static_cast<double>(x.size()); }
double Variance(const Line& x) {
  const double mean = Average(x);
  Line squares = x;
  for (double& value : squares) value = (value - mean) * (value - mean);
  return Average(squares);
}
double Nonzero(const Line& x) { return static_cast<double>(x.size() - std::ranges::count(x, 0)); }

void ForEachAxes(const std::function<void(const Dims& dims, const Dims& axes)>& check) {
  for (const Dims& dims : {Dims{},
                           {1},
                           {17},
                           {1023},
                           {1025},
                           {513, 3},
                           {65, 2},
                           {129, 17},
                           {3, 1, 5},
                           {2, 3, 4, 5},
                           {70, 2, 67},
                           {0},
                           {3, 0, 2}}) {
    for (int mask = 0; mask < 1 << dims.size(); ++mask) {
      Dims axes;
      for (int i = 0; i < dims.size(); ++i) {
        if (mask >> i & 1) axes.push_back(i);
      }
      SCOPED_TRACE(ToString(dims) + " over " + ToString(axes));
      check(dims, axes);
    }
  }
}

Tensor Keeping(const char* op, const Tensor& x, const Argument& axes) {
  return Eval(op, {x, axes}, {{"keepdims", true}});
}

TEST(ReductionTest, SumsAndCountsOverAnyAxes) {
  ForEachAxes([](const Dims& dims, const Dims& axes) {
    for (const DType dtype : {DType::kBool, kU8, kI32, kI64, kF32, kF64}) {
      const Tensor x = Digits(dtype, dims, 1);
      EXPECT_TRUE(
          Same(Keeping("sum", x, axes), Reduced(x, axes, PromoteDTypes(dtype, kI64), Total)));
    }
    const Tensor x = Digits(kF32, dims, 2);
    EXPECT_TRUE(Same(Keeping("count_nonzero", x, axes), Reduced(x, axes, kI64, Nonzero)));
    EXPECT_TRUE(Same(Keeping("any", x, axes), Reduced(x, axes, DType::kBool, Nonzero)));
    EXPECT_TRUE(Same(Keeping("all", x, axes),
                     Reduced(x, axes, DType::kBool, [](const Line& line) -> double {
                       return std::ranges::count(line, 0) == 0;
                     })));
  });
}

TEST(ReductionTest, MultipliesOverAnyAxes) {
  ForEachAxes([](const Dims& dims, const Dims& axes) {
    for (const DType dtype : {kI32, kF32, kF64}) {
      const Tensor x = Tabulate(dtype, dims, [&](const Dims& i) {
        const int64_t offset = Offset(dims, i);
        return offset < 8 ? offset + 2 : offset % 7 == 0 ? -1 : 1;
      });
      EXPECT_TRUE(Same(Keeping("prod", x, axes),
                       Reduced(x, axes, PromoteDTypes(dtype, kI64), [](const Line& line) {
                         return std::accumulate(line.begin(), line.end(), 1.0, std::multiplies<>());
                       })));
    }
  });
}

TEST(ReductionTest, FindsExtremesOverAnyAxes) {
  ForEachAxes([](const Dims& dims, const Dims& axes) {
    for (const DType dtype : {DType::kBool, kU8, kI64, kF32, kF64}) {
      const Tensor x = Noise(dtype, dims, 3, -100, 50);
      if (std::ranges::any_of(axes, [&](int64_t axis) { return dims[axis] == 0; })) {
        EXPECT_ERROR("shape", Max(x, axes));
        continue;
      }
      EXPECT_TRUE(Same(Keeping("max", x, axes), Reduced(x, axes, dtype, [](const Line& line) {
                         return std::ranges::max(line);
                       })));
      EXPECT_TRUE(Same(Keeping("min", x, axes), Reduced(x, axes, dtype, [](const Line& line) {
                         return std::ranges::min(line);
                       })));
    }
  });
}

TEST(ReductionTest, ComputesMomentsOverAnyAxes) {
  ForEachAxes([](const Dims& dims, const Dims& axes) {
    for (const DType dtype : {kF32, kF64}) {
      const Tensor x = Noise(dtype, dims, 4);
      EXPECT_TRUE(Close(Keeping("mean", x, axes), Reduced(x, axes, dtype, Average)));
      EXPECT_TRUE(Close(Keeping("var", x, axes), Reduced(x, axes, dtype, Variance)));
    }
  });
  EXPECT_TRUE(Close(Eval("std", {Vector(kF64, {1, 3, 5})}, {{"correction", 1}}), Strong(2.0)));
}

TEST(ReductionTest, DropsTheAxesThatItIsGiven) {
  const Tensor x = Counting(kF32, {2, 3, 2});
  EXPECT_TRUE(Same(Sum(x, Dims{-1, 0}), Vector(kF32, {14, 22, 30})));
  EXPECT_TRUE(Same(Sum(x), Array(kF32, {}, {66})));
  EXPECT_TRUE(Same(SumToShape(x, {3, 1}), Array(kF32, {3, 1}, {14, 22, 30})));
  EXPECT_TRUE(Same(Eval("argmax", {x}), Array(kI64, {}, {11})));
  EXPECT_ERROR("shape", Sum(x, Dims{0, -3}));
  EXPECT_ERROR("shape", Sum(x, Dims{3}));
  EXPECT_ERROR("shape", SumToShape(x, {2, 1}));
  EXPECT_ERROR("type", Sum(Text("a")));
}

TEST(ReductionTest, LongSumsStayAccurate) {
  constexpr int64_t kRows = 1 << 20;
  const Tensor x = Full({kRows, 2}, 0.1, kF32);
  EXPECT_TRUE(Close(Sum(x), Array(kF32, {}, {0.2 * kRows})));
  EXPECT_TRUE(Close(Sum(x, Dims{0}), Vector(kF32, {0.1 * kRows, 0.1 * kRows})));
}

TEST(ReductionTest, NanWinsFromAnyPosition) {
  for (const DType dtype : {kF32, kF64}) {
    for (const int64_t at : {0, 1, 16, 1024}) {
      const Tensor x =
          Tabulate(dtype, {1025}, [at](const Dims& i) { return i[0] == at ? kNan : -kInf; });
      for (const char* op : {"sum", "prod", "max", "min", "logsumexp"}) {
        EXPECT_TRUE(Same(Eval(op, {x}), Array(dtype, {}, {kNan}))) << op;
      }
      for (const char* op : {"argmax", "argmin"})
        EXPECT_TRUE(Same(Eval(op, {x}), Strong(at))) << op;
    }
  }
}

TEST(ReductionTest, LogSumExpDoesNotOverflow) {
  for (const DType dtype : {kF32, kF64}) {
    const Tensor x = Array(dtype, {4, 2}, {1000, 1000, -kInf, -kInf, kInf, 0, -1000, -kInf});
    EXPECT_TRUE(
        Close(Eval("logsumexp", {x, 1}), Vector(dtype, {1000 + std::log(2), -kInf, kInf, -1000})));
  }
}

void ForEachAxis(const std::function<void(const Tensor& x, int axis)>& check) {
  for (const DType dtype : {kU8, kI64, kF32, kF64}) {
    for (const Dims& dims : {Dims{1}, {1025}, {3, 17, 2}, {0, 3}}) {
      for (int axis = 0; axis < dims.size(); ++axis) check(Digits(dtype, dims, 5), axis);
    }
  }
}

TEST(ReductionTest, FindsTheFirstExtreme) {
  ForEachAxis([](const Tensor& x, int axis) {
    if (x.dims()[axis] == 0) {
      EXPECT_ERROR("shape", Eval("argmax", {x, axis}));
      return;
    }
    EXPECT_TRUE(
        Same(Keeping("argmax", x, axis), Reduced(x, {axis}, kI64, [](const Line& line) -> double {
               return std::ranges::max_element(line) - line.begin();
             })));
    EXPECT_TRUE(
        Same(Keeping("argmin", x, axis), Reduced(x, {axis}, kI64, [](const Line& line) -> double {
               return std::ranges::min_element(line) - line.begin();
             })));
  });
}

TEST(ReductionTest, AccumulatesAlongAnAxis) {
  ForEachAxis([](const Tensor& x, int axis) {
    EXPECT_TRUE(Same(Eval("cumsum", {x, axis}),
                     Along(x, axis, PromoteDTypes(x.dtype(), kI64), [](Line line) {
                       std::partial_sum(line.begin(), line.end(), line.begin());
                       return line;
                     })));
  });
}

TEST(SortTest, IsStableInBothDirections) {
  ForEachAxis([](const Tensor& x, int axis) {
    for (const bool descending : {false, true}) {
      const double sign = descending ? -1 : 1;
      EXPECT_TRUE(Same(
          Eval("argsort", {x, axis, descending}), Along(x, axis, kI64, [sign](const Line& line) {
            Line order(line.size());
            std::iota(order.begin(), order.end(), 0);
            std::ranges::stable_sort(order, {},
                                     [&](double i) { return sign * line[static_cast<size_t>(i)]; });
            return order;
          })));
      EXPECT_TRUE(
          Same(Eval("sort", {x, axis, descending}), Along(x, axis, x.dtype(), [sign](Line line) {
                 std::ranges::sort(line, {}, [sign](double value) { return sign * value; });
                 return line;
               })));
    }
  });
}

TEST(SortTest, PutsNanLastAndSortsStrings) {
  EXPECT_TRUE(Same(Eval("sort", {Vector(kF32, {kNan, kInf, 0, kNan, -0.0, -kInf})}),
                   Vector(kF32, {-kInf, 0, -0.0, kInf, kNan, kNan})));
  EXPECT_TRUE(
      Same(Eval("sort", {Vector(DType::kString, {3, 1, 2})}), Vector(DType::kString, {1, 2, 3})));
}

}  // namespace
}  // namespace tributary
