#include "tensor/autograd.h"

#include <cmath>
#include <set>

#include "gmock/gmock.h"
#include "tensor/functions.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/eager/kinds.h"

namespace tributary {
namespace {

Tensor Leaf(const std::vector<double>& values) { return Vector(kF64, values).set_requires_grad(); }

testing::AssertionResult Is(const Tensor& x, const std::vector<double>& values) {
  return x.defined() ? Close(x, Vector(kF64, values)) : testing::AssertionFailure() << "no tensor";
}

TEST(Autograd, GradientsAccumulateOverSharedInputsAndOverPasses) {
  Tensor x = Leaf({1, 2});
  const Tensor y = x * x;
  EXPECT_FALSE(x.grad().defined());
  Sum(y + y * x + x).Backward();
  EXPECT_TRUE(Is(x.grad(), {6, 17}));
  EXPECT_FALSE(y.grad().defined());
  Sum(x).Backward();
  EXPECT_TRUE(Is(x.grad(), {7, 18}));
  x.ClearGrad();
  EXPECT_FALSE(x.grad().defined());
}

TEST(Autograd, ADrawHasAGradientForAMeanOfZero) {
  const Tensor mean = Tensor(0.0).set_requires_grad();
  random::Normal(std::nullopt, DType::kFloat64, mean).Backward();
  EXPECT_EQ(mean.grad().As<double>(), 1.0);
}

TEST(Autograd, AGradientHasTheShapeAndDTypeOfItsTensor) {
  const Tensor bias = Vector(kF32, {1, 2}).set_requires_grad();
  const Tensor exponent = Tensor(2.0).set_requires_grad();
  Sum(Pow(Ones({3, 2}, kF64) * bias, exponent)).Backward();
  EXPECT_TRUE(Same(bias.grad(), Vector(kF32, {6, 12})));
  EXPECT_NEAR(exponent.grad().As<double>(), 12 * std::log(2), 1e-12);
}

TEST(Autograd, OnlyFloatingResultsOfTrackedTensorsAreRecorded) {
  const Tensor x = Leaf({1, 2});
  for (const Tensor& constant : {x.Detach() * 2, StopGradient(x), x > 0, ArgMax(x), Dim(x, 0),
                                 ZerosLike(x), x.AsType(kI64)}) {
    EXPECT_FALSE(constant.requires_grad());
  }
  EXPECT_MESSAGE("computed from nothing that needs a gradient", (Sum(x.Detach()).Backward()));
  EXPECT_MESSAGE("int64[1] is not floating", Vector(kI64, {1}).set_requires_grad());
  EXPECT_MESSAGE("Detach()", (x * 2).set_requires_grad(false));
  Sum(Floor(x)).Backward();
  EXPECT_TRUE(Is(x.grad(), {0, 0}));
}

TEST(Autograd, NoGradRecordsNothingUntilItEnds) {
  const Tensor x = Leaf({1});
  EXPECT_MESSAGE("error[shape]", [&] {
    const NoGrad guard;
    EXPECT_FALSE((x * 2).requires_grad());
    EXPECT_FALSE(x.AsType(kF64).requires_grad());
    {
      const RecordingGuard on(true);
      EXPECT_TRUE((x * 2).requires_grad());
    }
    return x.Reshape({2});
  }());
  EXPECT_TRUE((x * 2).requires_grad());
}

TEST(Autograd, ManyElementsNeedAGradientOfTheirShape) {
  const Tensor x = Leaf({1, 2});
  EXPECT_MESSAGE("needs one number, not float64[2]", ((x * x).Backward()));
  EXPECT_MESSAGE("gives float64[3] as the gradient of float64[2]",
                 ((x * x).Backward({.gradient = Ones({3}, kF64)})));
  (x * x).Backward({.gradient = Vector(kF32, {1, 10})});
  EXPECT_TRUE(Is(x.grad(), {2, 40}));
}

TEST(Autograd, AGraphIsFreedUnlessItIsKept) {
  const Tensor x = Leaf({3});
  Tensor factor = Vector(kF64, {2});
  const Tensor y = Sum(x * factor);
  y.Backward({.keep_graph = true});
  EXPECT_FALSE(factor.IsUnique());
  y.Backward();
  EXPECT_TRUE(factor.IsUnique());
  EXPECT_MESSAGE("has freed this graph", ((y + Sum(x)).Backward()));
  EXPECT_TRUE(Is(x.grad(), {4}));
}

TEST(Autograd, AChainOfAMillionOpsNeitherOverflowsTheStackNorLeaks) {
  for (const bool goes_back : {false, true}) {
    Tensor x = Leaf({1});
    Tensor first_operand = Vector(kF64, {2});
    {
      Tensor y = x * first_operand;
      for (int i = 0; i < 1'000'000; ++i) y = -y;
      if (goes_back) y.Backward({.keep_graph = true});
    }
    EXPECT_TRUE(first_operand.IsUnique());
    EXPECT_EQ(x.history().node.use_count(), 1);
    EXPECT_TRUE(!goes_back || Is(x.grad(), {2}));
  }
}

TEST(Autograd, GradGivesHigherOrdersAndChangesNoLeaf) {
  const Tensor x = Leaf({0.5, 2});
  const Tensor unused = Leaf({1});
  const Tensor inner = Exp(x);
  const Tensors first = Grad(Sum(inner * x), {x, inner, unused}, {.record = true});
  EXPECT_TRUE(Is(first[0], {1.5 * std::exp(0.5), 3 * std::exp(2)}));
  EXPECT_TRUE(Is(first[1], {0.5, 2}));
  EXPECT_TRUE(Is(first[2], {0}));
  EXPECT_TRUE(Is(Grad(Sum(first[0]), {x})[0], {2.5 * std::exp(0.5), 4 * std::exp(2)}));
  EXPECT_FALSE(x.grad().defined());
  EXPECT_MESSAGE("input 0 needs no gradient", Grad(Sum(x), {x.Detach()}));
}

TEST(Autograd, HooksSeeTheWholeGradientInOrderAndCanReplaceIt) {
  const Tensor x = Leaf({1, 2});
  Tensor y = x * 2;
  y.KeepGrad();
  Tensors seen;
  const int removed = y.AddHook([](const Tensor& g) { return g * 100; });
  y.AddHook([](const Tensor& g) { return g + 1; });
  y.AddHook([&](const Tensor& g) { return seen.push_back(g), Tensor(); });
  y.RemoveHook(removed);
  Sum(y + y).Backward();
  ASSERT_EQ(seen.size(), 1);
  EXPECT_TRUE(Is(seen[0], {3, 3}));
  EXPECT_TRUE(Is(y.grad(), {3, 3}));
  EXPECT_TRUE(Is(x.grad(), {6, 6}));
  EXPECT_MESSAGE("cannot have a hook", x.Detach().AddHook(nullptr));
}

TEST(Autograd, AnOpThatGivesBackItsArgumentHasAGradientOfItsOwn) {
  const Tensor x = Ones({2}).set_requires_grad();
  for (const Tensor& same : {x.Reshape({2}), x.AsType(x.dtype()), Flatten(x)}) {
    const Tensors gradients = Grad(Sum(same * 2 + x * 3), {same, x});
    EXPECT_EQ(gradients[0].ToString(), "[2.0, 2.0]");
    EXPECT_EQ(gradients[1].ToString(), "[5.0, 5.0]");
  }
}

TEST(Autograd, AConstantOrAMissingGradientIsRefused) {
  const Tensor x = Ones({2}).set_requires_grad();
  EXPECT_MESSAGE("from nothing that needs a gradient", Grad(x.Detach().Sum(), {x}));
  EXPECT_MESSAGE("not defined", x.grad().ToString());
  EXPECT_MESSAGE("not defined", x.grad().As<float>());
  EXPECT_MESSAGE("not defined", x.grad().dims());
  EXPECT_MESSAGE("not defined", x.grad()[0]);
  static_assert(!std::is_assignable_v<decltype(x.grad()), Tensor>);
  static_assert(!std::is_assignable_v<decltype(x[0]), Tensor>);
}

TEST(Autograd, ABackwardFunctionCannotChangeWhatALaterPassSees) {
  CustomFunction twice{"twice", [](const Tensors& x, Tensors& saved) {
                         saved = {Tensor::Scalar(1.0F)};
                         return Tensors{x[0] * 2};
                       }};
  const Tensor x = Ones({}).set_requires_grad();
  EXPECT_MESSAGE("twice needs both", twice({x}));
  twice.backward = [](const CustomFunction::Context& context, const Tensors& g) {
    Tensor factor = context.saved[0];
    return Tensors{g[0] * (factor *= 2)};
  };
  const Tensor y = twice({x})[0];
  for (int pass = 0; pass < 2; ++pass)
    EXPECT_EQ(Grad(y, {x}, {.keep_graph = true})[0].As<int>(), 2);
}

TEST(Autograd, APassThatFailsChangesNoGradient) {
  Tensor early = Leaf({1});
  const Tensor late = Leaf({1});
  early.AddHook([](const Tensor&) { return Ones({2}); });
  EXPECT_MESSAGE("a hook gives float32[2] as the gradient of float64[1]",
                 ((early * late).Backward()));
  EXPECT_FALSE(late.grad().defined());
}

TEST(Autograd, ACustomFunctionHasItsOwnRule) {
  const CustomFunction cube_and_sign{
      "cube_and_sign",
      [](const Tensors& x, Tensors& saved) {
        EXPECT_FALSE(IsRecording());
        saved = {x[1] * 3};
        return Tensors{x[0] * x[0] * x[0] * x[1], x[0] > 0, x[0]};
      },
      [](const CustomFunction::Context& context, const Tensors& g) {
        EXPECT_TRUE(Is(g[2], {0}));
        return Tensors{g[0] * context.saved[0] * Square(context.inputs[0]), Tensor()};
      }};
  const Tensor x = Leaf({2});
  const Tensor scale = Leaf({10});
  const Tensors y = cube_and_sign({x, scale});
  EXPECT_FALSE(y[1].requires_grad());
  const Tensors first = Grad(y[0], {x, scale}, {.record = true});
  EXPECT_TRUE(Is(first[0], {120}));
  EXPECT_TRUE(Is(first[1], {0}));
  EXPECT_TRUE(Is(Grad(first[0], {x})[0], {120}));
}

TEST(Autograd, ACustomFunctionThatGivesWrongGradientsIsNamed) {
  const auto backward_with = [](const Tensors& gradients) {
    const CustomFunction f{"f", [](const Tensors& x, Tensors&) { return x; },
                           [&](const auto&, const Tensors&) { return gradients; }};
    f({Leaf({1})})[0].Backward();
  };
  EXPECT_MESSAGE("the backward function of f gives 0 gradients for 1 input", (backward_with({})));
  EXPECT_MESSAGE("of f gives float32[2] as the gradient", (backward_with({Ones({2})})));
}

TEST(Autograd, AnOpWithoutADerivativeSuggestsDetach) {
  const Tensor x = Eye(2).set_requires_grad();
  EXPECT_THAT(
      MessageOf([&] { linalg::Qr(x); }),
      testing::AllOf(testing::HasSubstr("qr has no derivative"), testing::HasSubstr("Detach")));
  EXPECT_EQ(linalg::Qr(x.Detach()).size(), 2);
  EXPECT_EQ(linalg::MatrixRank(x).As<int>(), 2);
  const NoGrad guard;
  EXPECT_EQ(linalg::Qr(x).size(), 2);
}

TEST(InPlace, EveryHandleSeesItAndNoResultDoes) {
  Tensor x = Vector(kF64, {1, 2});
  const Tensors same = {x};
  const Tensors results = {x.Reshape({2}), x.AsType(kF64), x.Detach(), x.ExpandDims(0).Squeeze()};
  x += 1;
  (x *= Vector(kF32, {2})) -= 2;
  (x /= 2).Update([](const Tensor& y) { return Clip(y, 0, 1.5); });
  EXPECT_TRUE(Is(same[0], {1, 1.5}));
  for (const Tensor& result : results) EXPECT_TRUE(Is(result, {1, 2}));
}

TEST(InPlace, KeepsTheShapeAndTheDType) {
  Tensor x = Vector(kF32, {1, 2});
  Tensor counts = Vector(kI32, {1, 2});
  EXPECT_TRUE(Same(x += Vector(kF64, {1}), Vector(kF32, {2, 3})));
  EXPECT_MESSAGE("cannot hold the result, which is float32[3,2]", x += Ones({3, 2}));
  EXPECT_MESSAGE("int32[2] cannot hold", counts /= 2);
  EXPECT_TRUE(Same(counts, Vector(kI32, {1, 2})));
}

TEST(InPlace, IsRefusedOnATrackedTensorOnlyWhileRecording) {
  Tensor w = Leaf({3});
  const Tensor loss = w * w;
  EXPECT_MESSAGE("error[in-place]", w -= 1);
  EXPECT_MESSAGE("error[in-place]", w.CopyFrom(0));
  {
    const NoGrad guard;
    w -= 1;
  }
  // The graph keeps the elements that it was computed from.
  (loss + w).Backward();
  EXPECT_TRUE(Is(w, {2}));
  EXPECT_TRUE(Is(w.grad(), {7}));
  w.grad() *= 2;
  EXPECT_TRUE(Is(w.grad(), {14}));
}

TEST(InPlace, AConstantTakesTheHistoryOfWhatItIsGiven) {
  const Tensor x = Leaf({2});
  Tensor total = Zeros({3}, kF64);
  Tensor copy = Zeros({2, 2});
  total += x;
  copy.CopyFrom(x);
  EXPECT_TRUE(Same(copy.Detach(), Array(kF32, {2, 2}, {2, 2, 2, 2})));
  (Sum(total) + Sum(copy)).Backward();
  EXPECT_TRUE(Is(x.grad(), {7}));
}

TEST(InPlace, CopyingConvertsButKeepsTheKind) {
  Tensor counts = Vector(kI32, {0, 0});
  EXPECT_TRUE(Same(counts.CopyFrom(Vector(kF32, {2.5})), Vector(kI32, {2, 2})));
  EXPECT_MESSAGE("a plain tensor cannot take the elements of a sealed one",
                 counts.CopyFrom(Sealed::Seal(counts)));
}

TEST(Autograd, WorksOnAKindThatHasOnlyTheRequiredOps) {
  const Tensor plain = Noise(kF64, {2, 3}, 1).set_requires_grad();
  Tensor sealed = Sealed::Seal(plain).set_requires_grad();
  const auto loss = [](const Tensor& x) {
    return nn::CrossEntropy(nn::Gelu(x), Vector(kI64, {2, 0}));
  };
  loss(plain).Backward();
  const Tensor recorded = loss(sealed);
  recorded.Backward();
  EXPECT_EQ(KindName(sealed.grad()), "sealed");
  EXPECT_TRUE(Close(Sealed::Open(sealed.grad()), plain.grad()));
  const NoGrad guard;
  EXPECT_TRUE(Same(Sealed::Open(loss(sealed)), Sealed::Open(recorded)));
  sealed -= sealed.grad();
  EXPECT_TRUE(Close(Sealed::Open(sealed), plain - plain.grad()));
}

TEST(Autograd, TheUsualLayersReachOnlyTheOpsThatTheManualLists) {
  const Tensor weight = Sealed::Seal(Noise(kF64, {2, 1, 3, 3}, 1)).set_requires_grad();
  const Tensor table = Sealed::Seal(Noise(kF64, {4, 4}, 2)).set_requires_grad();
  const Tensor images = Noise(kF64, {2, 1, 8, 8}, 3);
  const Tensor labels = Vector(kI64, {1, 3});
  struct Reached : Mode {
    Handled Handle(const BoundOp& call) override {
      const bool is_required = call.op().primitive && !call.op().primitive->fallback;
      if (is_required && HasOverride(call.arguments(), Modes::kIgnore)) names.insert(call.name());
      return std::nullopt;
    }
    std::set<std::string> names;
  } reached;
  const ModeGuard guard(reached);
  Tensor x = nn::BatchNorm(nn::Conv2d(images, weight, {}, 1, 1), {}, {}, {}, {}, true);
  x = Flatten(nn::AvgPool2d(nn::MaxPool2d(nn::Relu(x), 2), 2), 2);
  x = nn::LayerNorm(nn::ScaledDotProductAttention(x, Tanh(x), nn::Gelu(x)).Mean(1), 4);
  x = nn::Linear(nn::Dropout(x), table) + nn::Embedding(labels, table);
  (nn::CrossEntropy(x, labels) + nn::BinaryCrossEntropyWithLogits(x, x.Sigmoid())).Backward();
  EXPECT_THAT(reached.names,
              testing::UnorderedElementsAre("add", "multiply", "negative", "divide", "exp", "log",
                                            "sqrt", "erf", "less", "equal", "bitwise_and",
                                            "bitwise_invert", "ops.where", "ops.matmul", "ops.sum",
                                            "ops.reshape", "ops.broadcast", "ops.permute",
                                            "ops.concat", "ops.take", "ops.scatter"));
}

// Has a softmax of its own, which is a little off.
struct Approximate : KindOf<Approximate> {
  std::string name() const override { return "approximate"; }
  Handled Handle(const BoundOp& call, Kinds /*kinds*/) const override {
    if (call.name() == "nn.softmax")
      return call.Map([](const Tensor& x) { return x.Unwrap(); }).Restart()[0] + 0.125;
    return call.op().primitive ? Handled(call.PassOn()) : std::nullopt;
  }
};

TEST(Autograd, AnOpThatAKindTakesHasTheDerivativeOfItsDefinition) {
  const Tensor x = Leaf({0.1, 0.7, -0.4});
  const Tensor weights = Vector(kF64, {1, 2, 4});
  const Tensor own = (x * x).Wrap(std::make_shared<Approximate>()).Softmax();
  const Tensor exact = (x * x).Softmax();
  EXPECT_TRUE(Close(own, exact + 0.125));
  const auto derivatives = [&](const Tensor& y) {
    const Tensor first = Grad(Sum(y * weights), {x}, {.record = true})[0];
    return Concat({first, Grad(Sum(first * first), {x})[0]});
  };
  EXPECT_TRUE(Close(derivatives(own), derivatives(exact)));
}

}  // namespace
}  // namespace tributary
