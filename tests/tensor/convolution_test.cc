#include "tensor/cpu/windows/convolution.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "base/random.h"
#include "base/thread_pool.h"
#include "tensor/autograd/derivative.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/op_table.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

struct Geometry {
  Dims input;
  Dims weight;
  Dims stride = {1, 1};
  Dims padding = {0, 0, 0, 0};
  Dims dilation = {1, 1};
  int64_t groups = 1;

  Dims Output() const {
    Dims dims = {input[0], weight[0]};
    for (const int i : {0, 1}) {
      const int64_t padded = input[2 + i] + padding[i] + padding[2 + i];
      int64_t count = 0;
      while (count * stride[i] + (weight[2 + i] - 1) * dilation[i] < padded) ++count;
      dims.push_back(count);
    }
    return dims;
  }
};

// With a `tolerance`, that is relative to the largest of the expected elements.
void ExpectElements(const Tensor& actual, const Dims& dims, const std::vector<double>& expected,
                    double tolerance) {
  const Tensor exact = Array(actual.dtype(), dims, expected);
  if (tolerance == 0) {
    EXPECT_TRUE(Same(actual, exact));
    return;
  }
  ASSERT_EQ(actual.dims(), dims);
  EXPECT_LT(Max(Abs(actual - exact)).As<double>(), tolerance * Max(Abs(exact)).As<double>());
}

// Checks the output and both cotangents against one loop over the terms.
void CheckConvolution(const Geometry& c, DType dtype, double tolerance = 0) {
  SCOPED_TRACE(testing::PrintToString(
      std::tuple(c.input, c.weight, c.stride, c.padding, c.dilation, c.groups)));
  const Dims output = c.Output();
  const Tensors operands = {Digits(dtype, c.input, 1), Digits(dtype, c.weight, 2)};
  const Tensor g = Digits(dtype, output, 3);
  std::vector<double> y(g.size()), dx(operands[0].size()), dw(operands[1].size());
  ForEachIndex(output, [&](const Dims& o) {
    ForEachIndex({c.weight[1], c.weight[2], c.weight[3]}, [&](const Dims& t) {
      const Dims w = {o[1], t[0], t[1], t[2]};
      const Dims x = {o[0], o[1] / (c.weight[0] / c.groups) * c.weight[1] + t[0],
                      o[2] * c.stride[0] + t[1] * c.dilation[0] - c.padding[0],
                      o[3] * c.stride[1] + t[2] * c.dilation[1] - c.padding[1]};
      if (x[2] < 0 || x[2] >= c.input[2] || x[3] < 0 || x[3] >= c.input[3]) return;
      y[Offset(output, o)] += At(operands[0], x) * At(operands[1], w);
      dx[Offset(c.input, x)] += At(g, o) * At(operands[1], w);
      dw[Offset(c.weight, w)] += At(g, o) * At(operands[0], x);
    });
  });
  const Op& op = *OpTable::Get().Find("ops.conv2d");
  const Attributes attributes = {c.stride, c.padding, c.dilation, c.groups};
  const Tensor result = Apply(op, operands, attributes);
  ASSERT_EQ(result.dtype(), dtype);
  ExpectElements(result, output, y, tolerance);
  ExpectElements(PullBack(op, {operands, attributes, result}, 0, g), c.input, dx, tolerance);
  ExpectElements(PullBack(op, {operands, attributes, result}, 1, g), c.weight, dw, tolerance);
}

TEST(ConvolutionTest, AgreesWithALoopOnUsualAndEmptyShapes) {
  const Geometry cases[] = {{{2, 1, 12, 12}, {16, 1, 5, 5}},
                            {{1, 17, 6, 5}, {33, 17, 3, 3}, {1, 1}, {1, 1, 1, 1}},
                            {{2, 16, 5, 5}, {16, 16, 1, 1}, {2, 2}},
                            {{1, 32, 7, 7}, {32, 1, 3, 3}, {2, 2}, {1, 1, 1, 1}, {1, 1}, 32},
                            {{3, 5, 3, 4}, {12, 5, 3, 2}, {2, 2}, {1, 0, 1, 1}, {1, 2}},
                            {{20, 9, 2, 2}, {80, 9, 3, 3}, {1, 1}, {1, 1, 1, 1}},
                            {{1, 1, 1, 1}, {1, 1, 1, 1}},
                            {{0, 2, 4, 4}, {3, 2, 3, 3}},
                            {{2, 0, 4, 4}, {3, 0, 3, 3}},
                            {{2, 2, 4, 4}, {0, 2, 3, 3}}};
  for (const DType dtype : {kF32, kF64}) {
    for (const Geometry& c : cases) CheckConvolution(c, dtype);
  }
}

TEST(ConvolutionTest, AgreesWithALoopOnRandomGeometries) {
  RandomStream stream(1);
  const auto from = [&](int64_t low, int64_t high) -> int64_t {
    return low + stream.Below(high - low + 1);
  };
  for (int trial = 0; trial < 120; ++trial) {
    const int64_t groups = from(1, 3);
    const int64_t channels = from(1, 5);
    const Geometry c = {{from(1, 2), groups * channels, from(1, 9), from(1, 9)},
                        {groups * from(1, 3), channels, from(1, 3), from(1, 3)},
                        {from(1, 3), from(1, 3)},
                        {from(0, 3), from(0, 3), from(0, 3), from(0, 3)},
                        {from(1, 3), from(1, 3)},
                        groups};
    if (Product(c.Output()) == 0) continue;
    for (const DType dtype : {kF32, kF64}) CheckConvolution(c, dtype);
  }
}

TEST(ConvolutionTest, AgreesWithALoopWhereItGoesByWinograd) {
  const Geometry cases[] = {{{3, 16, 10, 12}, {16, 16, 5, 5}, {1, 1}, {2, 2, 2, 2}},
                            {{2, 30, 15, 16}, {16, 30, 5, 5}, {1, 1}, {0, 4, 1, 0}},
                            {{5, 16, 14, 15}, {29, 16, 3, 3}, {1, 1}, {1, 1, 1, 1}},
                            {{33, 16, 6, 9}, {16, 16, 3, 3}}};
  for (const Geometry& c : cases) {
    const Window window{{c.weight[2], c.weight[3]}, c.stride, c.padding, c.dilation};
    ASSERT_TRUE(GainsByWinograd({c.input, c.weight, c.Output(), window, 1}));
    CheckConvolution(c, kF32, 1e-5);
  }
}

// The blocks are of whole images, of rows and of parts of a row, and the last of each is short.
TEST(ConvolutionTest, AgreesWithALoopWhereThreadsShareTheBlocks) {
  ThreadPool pool(3);
  const ThreadPool::Guest guest(&pool);
  const Dims ones = {1, 1}, around = {1, 1, 1, 1};
  CheckConvolution({{5, 16, 32, 32}, {16, 16, 3, 3}, ones, around}, kF32, 1e-4);
  CheckConvolution({{1, 16, 53, 42}, {30, 16, 3, 3}, ones, {2, 0, 1, 2}}, kF32, 1e-4);
  CheckConvolution({{1, 16, 7, 430}, {16, 16, 3, 3}, ones, around}, kF32, 1e-4);
  const Geometry direct[] = {{{5, 3, 50, 50}, {30, 3, 5, 5}},
                             {{7, 64, 20, 20}, {64, 64, 1, 1}},
                             {{2, 6, 64, 40}, {10, 3, 1, 1}, ones, Dims(4, 0), ones, 2},
                             {{1, 5, 44, 28}, {7, 5, 1, 1}},
                             {{1, 4, 101, 67}, {7, 4, 3, 4}, {2, 2}, {1, 2, 1, 0}},
                             {{2, 3, 1, 5001}, {5, 3, 1, 7}, {1, 2}, {0, 3, 0, 3}},
                             {{1, 2, 5, 3500}, {3, 2, 2, 3}, {2, 3}, around, {2, 5}},
                             {{11, 26, 9, 7}, {26, 1, 3, 3}, ones, around, ones, 26},
                             {{9, 20, 16, 16}, {40, 1, 3, 3}, {2, 2}, around, ones, 20},
                             {{3, 20, 8, 8}, {40, 20, 3, 3}, {2, 2}, around}};
  for (const Geometry& c : direct) CheckConvolution(c, kF32);
  // This one goes through oneDNN.
  CheckConvolution({{130, 64, 5, 5}, {64, 64, 3, 3}, {2, 2}, around}, kF32);
}

TEST(ConvolutionTest, GivesExactZerosWhereItSeesOnlyZeros) {
  const Tensor inside = Reshape(Arange(20) > 6, {1, 1, 1, 20});
  const Tensor x = Noise(kF32, {4, 16, 20, 20}, 1) * inside;
  for (const int64_t filter : {3, 5}) {
    const Tensor y = Eval("nn.conv2d", {x, Noise(kF32, {16, 16, filter, filter}, 2)});
    const Tensor sees_something = Arange(y.dims()[3]) + (filter - 1) > 6;
    EXPECT_TRUE(Same(Any(NotEqual(y, 0), Dims{0, 1, 2}), sees_something));
  }
}

TEST(ConvolutionTest, KeepsANanToItsOwnImage) {
  const Tensor image = Digits(kF32, {1, 16, 20, 20}, 1);
  const auto beside = [&](const Tensor& other) {
    const Tensor both = Concat({other, image}, 0);
    return Take(Eval("nn.conv2d", {both, Digits(kF32, {16, 16, 5, 5}, 2)}), Tensor(1), 0);
  };
  EXPECT_TRUE(Same(beside(image * kNan), beside(image)));
}

TEST(ConvolutionTest, TakesTheLargestStridePaddingAndDilation) {
  for (const auto& [far, channels] : {std::pair(64, 1), {64, 16}, {1 << 20, 1}, {1 << 20, 16}}) {
    const Dims both = {far, far};
    const Dims input = {1, channels, 3, 3};
    const Dims weight = {channels, channels, 2, 2};
    CheckConvolution({input, weight, both}, kF32);
    CheckConvolution({input, weight, both, Dims(4, far)}, kF32);
    CheckConvolution({input, weight, both, Dims(4, far), both}, kF32);
    CheckConvolution({input, weight, {1, 1}, Dims(4, far / 2), both}, kF32);
  }
}

TEST(ConvolutionTest, TakesABiasNamedPaddingAndASingleImage) {
  const Tensor x = Array(kF32, {1, 1, 3}, {1, 2, 3});
  const Tensor w = Array(kF32, {2, 1, 1, 2}, {1, 10, 0, 1});
  const auto padded = [&](const Argument& padding) {
    return Eval("nn.conv2d", {x, w, Vector(kF32, {0, 100})}, {{"padding", padding}});
  };
  EXPECT_TRUE(Same(padded(std::string("valid")), Array(kF32, {2, 1, 2}, {21, 32, 102, 103})));
  EXPECT_TRUE(
      Same(padded(std::string("same")), Array(kF32, {2, 1, 3}, {21, 32, 3, 102, 103, 100})));
  EXPECT_TRUE(
      Same(padded(Dims{0, 1}), Array(kF32, {2, 1, 4}, {10, 21, 32, 3, 101, 102, 103, 100})));
  EXPECT_ERROR("call", padded(std::string("full")));
  EXPECT_ERROR("shape", padded(-1));
  for (const char* name : {"stride", "dilation", "groups"}) {
    EXPECT_ERROR("shape", Eval("nn.conv2d", {x, w}, {{name, 0}})) << name;
  }
  EXPECT_ERROR("shape", Eval("nn.conv2d", {x, w}, {{"dilation", 3}}));
  EXPECT_ERROR("shape", Eval("nn.conv2d", {Counting(kF32, {2, 1, 3}), w}));
}

// `c.weight` holds the channels and the window.
void CheckPools(const Geometry& c, const Tensor& x) {
  SCOPED_TRACE(testing::PrintToString(std::tuple(c.input, c.weight, c.stride, c.padding)));
  const Dims size = {c.weight[2], c.weight[3]};
  const Dims output = c.Output();
  const auto area = static_cast<double>(Product(size));
  const Tensor g = Digits(x.dtype(), output, 2);
  std::vector<double> most, average, inner_average, d_most(x.size()), d_average(x.size());
  ForEachIndex(output, [&](const Dims& o) {
    Dims best;
    double sum = 0;
    int count = 0;
    ForEachIndex(size, [&](const Dims& t) {
      const Dims i = {o[0], o[1], o[2] * c.stride[0] + t[0] - c.padding[0],
                      o[3] * c.stride[1] + t[1] - c.padding[1]};
      if (i[2] < 0 || i[2] >= c.input[2] || i[3] < 0 || i[3] >= c.input[3]) return;
      if (best.empty() || At(x, i) > At(x, best) ||
          (std::isnan(At(x, i)) && !std::isnan(At(x, best))))
        best = i;
      sum += At(x, i);
      ++count;
      d_average[Offset(c.input, i)] += At(g, o) / area;
    });
    most.push_back(At(x, best));
    average.push_back(sum / area);
    inner_average.push_back(sum / count);
    d_most[Offset(c.input, best)] += At(g, o);
  });
  const std::vector<Argument> arguments = {x, size, c.stride, Dims{c.padding[0], c.padding[1]}};
  EXPECT_TRUE(Same(Eval("nn.max_pool2d", arguments), Array(x.dtype(), output, most)));
  EXPECT_TRUE(Close(Eval("nn.avg_pool2d", arguments), Array(x.dtype(), output, average)));
  EXPECT_TRUE(Close(Eval("nn.avg_pool2d", arguments, {{"count_include_pad", false}}),
                    Array(x.dtype(), output, inner_average)));
  const Attributes attributes = {size, c.stride, c.padding};
  const auto cotangent = [&](const char* name) {
    return PullBack(*OpTable::Get().Find(name), {{x}, attributes, Apply(name, {x}, attributes)}, 0,
                    g);
  };
  EXPECT_TRUE(Same(cotangent("ops.max_pool2d"), Array(x.dtype(), c.input, d_most)));
  EXPECT_TRUE(Close(cotangent("ops.avg_pool2d"), Array(x.dtype(), c.input, d_average)));
}

TEST(PoolingTest, AgreesWithALoopOnRandomGeometries) {
  RandomStream stream(2);
  const auto from = [&](int64_t low, int64_t high) -> int64_t {
    return low + stream.Below(high - low + 1);
  };
  for (int trial = 0; trial < 100; ++trial) {
    const int64_t channels = trial % 5 == 0 ? 17 : from(1, 3);
    const Dims size = {from(1, 5), from(1, 5)};
    const Dims padding = {from(0, size[0] / 2), from(0, size[1] / 2)};
    const Geometry c = {{from(trial > 3, 2), channels, from(1, 9), from(1, 9)},
                        {channels, 1, size[0], size[1]},
                        {from(1, 4), from(1, 4)},
                        {padding[0], padding[1], padding[0], padding[1]}};
    if (c.Output()[2] == 0 || c.Output()[3] == 0) continue;
    for (const DType dtype : {kF32, kF64}) CheckPools(c, Digits(dtype, c.input, trial) - 9);
  }
}

TEST(PoolingTest, AgreesWithALoopWhereWindowsHalveTheImage) {
  for (const int64_t columns : {1, 2}) {
    for (const int64_t width : {2, 5, 8, 23, 32, 71}) {
      const Geometry c = {{2, 3, 4 + width % 2, width}, {3, 1, 2, columns}, {2, columns}};
      CheckPools(c, Digits(kF32, c.input, width) - 9);
    }
  }
}

TEST(PoolingTest, KeepsNanAndInfinity) {
  for (const DType dtype : {kF32, kF64}) {
    const Tensor x =
        Array(dtype, {1, 1, 2, 8},
              {kNan, 1, 1, 2, -kInf, -kInf, kInf, 0, 2, 3, 3, kNan, -kInf, -kInf, 0, 0});
    CheckPools({x.dims(), {1, 1, 2, 2}, {2, 2}}, x);
  }
}

TEST(PoolingTest, TakesAWindowFarLargerThanTheImage) {
  for (const int64_t size : {1 << 8, 1 << 16, 1 << 20}) {
    for (const DType dtype : {kF32, kF64}) {
      const Tensor x = Array(dtype, {1, 1, 2}, {1, 3});
      const std::vector<Argument> arguments = {x, size, size, size / 2};
      const auto area = static_cast<double>(size * size);
      EXPECT_TRUE(Same(Eval("nn.max_pool2d", arguments), Array(dtype, {1, 1, 1}, {3})));
      EXPECT_TRUE(Same(Eval("nn.avg_pool2d", arguments), Array(dtype, {1, 1, 1}, {4 / area})));
    }
  }
}

TEST(PoolingTest, StridesByItsWindowUnlessTold) {
  const Tensor x = Counting(kF32, {1, 4, 5});
  EXPECT_TRUE(Same(Eval("nn.max_pool2d", {x, 2}), Array(kF32, {1, 2, 2}, {6, 8, 16, 18})));
  for (const int size : {-1, 0, 5}) EXPECT_ERROR("shape", Eval("nn.max_pool2d", {x, size, 1}));
  EXPECT_ERROR("shape", Eval("nn.avg_pool2d", {x, 3, 1, 2}));
  EXPECT_ERROR("type", Eval("nn.max_pool2d", {AsType(x, kI32), 2}));
}

}  // namespace
}  // namespace tributary
