#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "tensor/core_functions.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

TEST(LayersTest, ActivationsFollowTheirFormulas) {
  const struct {
    const char* name;
    std::map<std::string, Argument> keywords;
    double (*exact)(double);
  } cases[] = {
      {"nn.leaky_relu", {}, [](double x) { return x > 0 ? x : 0.01 * x; }},
      {"nn.elu", {{"alpha", 2}}, [](double x) { return x > 0 ? x : 2 * std::expm1(x); }},
      {"nn.gelu", {}, [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; }},
      {"nn.gelu",
       {{"approximate", std::string("tanh")}},
       [](double x) {
         return x / 2 *
                (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * std::pow(x, 3))));
       }},
      {"nn.silu", {}, [](double x) { return x / (1 + std::exp(-x)); }},
      {"nn.logsigmoid", {}, [](double x) { return x < -100 ? x : -std::log1p(std::exp(-x)); }},
  };
  for (const DType dtype : {kF32, kF64}) {
    const Tensor x = Concat(
        {Noise(dtype, {1025}, 1, -6, 6), Vector(dtype, {0, -0.0, 1e-44, 1e30, -1e30, kInf, kNan})},
        0);
    for (const auto& c : cases) {
      EXPECT_TRUE(
          Close(Eval(c.name, {x}, c.keywords),
                Tabulate(dtype, x.dims(), [&](const Dims& i) { return c.exact(At(x, i)); })))
          << c.name;
    }
  }
}

TEST(LayersTest, SoftmaxNormalisesAnyAxis) {
  for (const DType dtype : {kF32, kF64}) {
    for (const Dims& dims : {Dims{3, 17, 2}, {1, 1, 130}}) {
      const Tensor x = Noise(dtype, dims, 1, -5, 5);
      for (const int axis : {0, 1, 2}) {
        const auto share = [&](Dims i) {
          const double own = std::exp(At(x, i));
          double total = 0;
          for (i[axis] = 0; i[axis] < dims[axis]; ++i[axis]) total += std::exp(At(x, i));
          return own / total;
        };
        EXPECT_TRUE(Close(Eval("nn.softmax", {x, axis}), Tabulate(dtype, dims, share)));
        EXPECT_TRUE(Close(nn::LogSoftmax(x, axis), Tabulate(dtype, dims, [&](const Dims& i) {
                            return std::log(share(i));
                          })));
      }
    }
  }
}

TEST(LayersTest, SoftmaxTakesHugeMaskedAndNoRows) {
  for (const DType dtype : {kF32, kF64}) {
    const Tensor x = Array(dtype, {3, 2}, {1e30, 1e30, -kInf, 3, kNan, 0});
    EXPECT_TRUE(Same(Eval("nn.softmax", {x}), Array(dtype, {3, 2}, {0.5, 0.5, 0, 1, kNan, kNan})));
    EXPECT_TRUE(Close(nn::LogSoftmax(Vector(dtype, {0, -2000, -kInf}), 0),
                      Vector(dtype, {0, -2000, -kInf})));
    EXPECT_TRUE(Same(Eval("nn.softmax", {x.Rows(0, 0)}), x.Rows(0, 0)));
  }
}

TEST(LayersTest, LayerNormStandardisesTheLastAxes) {
  const Tensor x = Array(kF64, {2, 1, 2}, {1, 3, 20, 10});
  const double a = 1 / std::sqrt(1 + 1e-5);
  const double b = 5 / std::sqrt(25 + 1e-5);
  EXPECT_TRUE(Close(Eval("nn.layer_norm", {x, Dims{1, 2}}), Array(kF64, x.dims(), {-a, a, b, -b})));
  EXPECT_TRUE(Close(Eval("nn.layer_norm", {x, 2, Vector(kF64, {2, 3}), Vector(kF64, {0, 1})}),
                    Array(kF64, x.dims(), {-2 * a, 3 * a + 1, 2 * b, 1 - 3 * b})));
  EXPECT_ERROR("shape", Eval("nn.layer_norm", {x, 3}));
}

TEST(LayersTest, LooksUpLabelsWithoutWrapping) {
  const Tensor ids = Vector(kI32, {2, 0});
  const Tensor table = Counting(kF32, {3, 2});
  EXPECT_TRUE(Same(Eval("nn.embedding", {ids, table}), Array(kF32, {2, 2}, {4, 5, 0, 1})));
  EXPECT_TRUE(Same(Eval("nn.one_hot", {ids, 3}), Array(kI64, {2, 3}, {0, 0, 1, 1, 0, 0})));
  EXPECT_ERROR("index", Eval("nn.embedding", {ids - 1, table}));
  EXPECT_ERROR("index", Eval("nn.one_hot", {ids, 2}));
}

// `losses` holds one for each element, and a mean divides their sum by `count`.
void CheckReductions(const char* name, const std::vector<Argument>& arguments,
                     std::map<std::string, Argument> keywords, const Tensor& losses, double count) {
  SCOPED_TRACE(name);
  double total = 0;
  for (const double loss : Values(losses)) total += loss;
  EXPECT_TRUE(Close(Eval(name, arguments, keywords), Array(losses.dtype(), {}, {total / count})));
  keywords["reduction"] = std::string("sum");
  EXPECT_TRUE(Close(Eval(name, arguments, keywords), Array(losses.dtype(), {}, {total})));
  keywords["reduction"] = std::string("none");
  EXPECT_TRUE(Close(Eval(name, arguments, keywords), losses));
  keywords["reduction"] = std::string("median");
  EXPECT_ERROR("call", Eval(name, arguments, keywords));
}

TEST(LossesTest, ElementwiseLossesFollowTheirFormulas) {
  const struct {
    const char* name;
    std::map<std::string, Argument> keywords;
    double (*exact)(double x, double y);
  } cases[] = {
      {"nn.mse_loss", {}, [](double x, double y) { return (x - y) * (x - y); }},
      {"nn.l1_loss", {}, [](double x, double y) { return std::abs(x - y); }},
      {"nn.smooth_l1_loss", {{"beta", 0}}, [](double x, double y) { return std::abs(x - y); }},
      {"nn.smooth_l1_loss",
       {{"beta", 0.25}},
       [](double x, double y) {
         const double e = std::abs(x - y);
         return e < 0.25 ? 2 * e * e : e - 0.125;
       }},
      {"nn.huber_loss",
       {{"delta", 0.25}},
       [](double x, double y) {
         const double e = std::abs(x - y);
         return e < 0.25 ? e * e / 2 : (e - 0.125) / 4;
       }},
      {"nn.binary_cross_entropy",
       {{"weight", 2}},
       [](double x, double y) { return -2 * (y * std::log(x) + (1 - y) * std::log(1 - x)); }},
      {"nn.binary_cross_entropy_with_logits",
       {{"weight", 2}, {"pos_weight", 3}},
       [](double x, double y) {
         const double p = 1 / (1 + std::exp(-x));
         return -2 * (3 * y * std::log(p) + (1 - y) * std::log(1 - p));
       }},
  };
  for (const DType dtype : {kF32, kF64}) {
    const Tensor x = Noise(dtype, {3, 17}, 1, 0, 1);
    const Tensor y = Noise(dtype, {3, 17}, 2, 0, 1);
    for (const auto& c : cases) {
      CheckReductions(
          c.name, {x, y}, c.keywords,
          Tabulate(dtype, x.dims(), [&](const Dims& i) { return c.exact(At(x, i), At(y, i)); }),
          51);
      EXPECT_ERROR("shape", Eval(c.name, {x, y.Rows(0, 1)})) << c.name;
    }
  }
}

TEST(LossesTest, CertainAnswersHaveFiniteLosses) {
  const Tensor labels = Vector(kI64, {1, 0, 0, 1});
  CheckReductions("nn.binary_cross_entropy", {Vector(kF32, {0, 1, 0, 1}), labels}, {},
                  Vector(kF32, {100, 100, 0, 0}), 4);
  CheckReductions("nn.binary_cross_entropy_with_logits",
                  {Vector(kF32, {-1e4, 1e4, -1e4, 1e4}), labels}, {},
                  Vector(kF32, {1e4, 1e4, 0, 0}), 4);
  CheckReductions("nn.cross_entropy", {Array(kF32, {2, 2}, {1e4, 0, 0, -kInf}), labels.Rows(0, 2)},
                  {}, Vector(kF32, {1e4, 0}), 2);
}

TEST(LossesTest, CrossEntropyWeighsSmoothsAndIgnores) {
  constexpr int kClasses = 3;
  for (const DType dtype : {kF32, kF64}) {
    const Tensor x = Noise(dtype, {2, kClasses, 2}, 1, -3, 3);
    const Tensor weight = Vector(dtype, {1, 2, 4});
    const Tensor labels = Array(kI32, {2, 2}, {2, -100, 0, 1});
    const Tensor soft = Noise(dtype, x.dims(), 2, 0, 1);
    // `share` is the target's probability of a class, before smoothing.
    const auto loss = [&](const Dims& i, double smoothing,
                          const std::function<double(int)>& share) {
      double total = 0;
      for (int c = 0; c < kClasses; ++c) total += std::exp(At(x, {i[0], c, i[1]}));
      double sum = 0;
      for (int c = 0; c < kClasses; ++c) {
        sum += At(weight, {c}) * ((1 - smoothing) * share(c) + smoothing / kClasses) *
               (std::log(total) - At(x, {i[0], c, i[1]}));
      }
      return sum;
    };
    for (const double smoothing : {0.0, 0.2}) {
      const Tensor hard_losses = Tabulate(dtype, {2, 2}, [&](const Dims& i) {
        return At(labels, i) < 0 ? 0
                                 : loss(i, smoothing, [&](int c) { return c == At(labels, i); });
      });
      const Tensor soft_losses = Tabulate(dtype, {2, 2}, [&](const Dims& i) {
        return loss(i, smoothing, [&](int c) { return At(soft, {i[0], c, i[1]}); });
      });
      CheckReductions("nn.cross_entropy", {x, labels, weight}, {{"label_smoothing", smoothing}},
                      hard_losses, 4 + 1 + 2);
      CheckReductions("nn.cross_entropy", {x, soft, weight}, {{"label_smoothing", smoothing}},
                      soft_losses, 4);
    }
  }
}

TEST(LossesTest, LabelsPickTheirClass) {
  const Tensor x = Counting(kF32, {3, 2});
  CheckReductions("nn.nll_loss", {x, Vector(kU8, {1, 7, 0})}, {{"ignore_index", 7}},
                  Vector(kF32, {-1, 0, -4}), 2);
  CheckReductions("nn.nll_loss", {Vector(kF32, {3, 5}), 1}, {}, Array(kF32, {}, {-5}), 1);
  CheckReductions("nn.cross_entropy", {x.Rows(0, 0), Vector(kI64, {})}, {}, Vector(kF32, {}), 0);
  EXPECT_ERROR("index", Eval("nn.cross_entropy", {x, Vector(kI64, {2, 0, 0})}));
  EXPECT_ERROR("index", Eval("nn.cross_entropy", {x, Vector(kI64, {0, -1, 0})}));
  EXPECT_ERROR("type", Eval("nn.cross_entropy", {x, Vector(kF32, {0, 1, 0})}));
  EXPECT_ERROR("shape", Eval("nn.cross_entropy", {x, Vector(kI64, {0, 1})}));
}

}  // namespace
}  // namespace tributary
