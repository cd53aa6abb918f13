#include <map>
#include <set>

#include "gmock/gmock.h"
#include "tensor/functions.h"
#include "tensor/ragged.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/eager/kinds.h"

namespace tributary {
namespace {

using testing::ElementsAre;

// What the kinds below were asked, and what they answer. One with no answer declines.
struct Script {
  Names asked;
  Names involved;
  std::map<std::string, std::function<Handled(const BoundOp&)>> answers;
};
Script* script = nullptr;

struct Scripted : TensorKind {
  Handled Handle(const BoundOp& call, Kinds kinds) const override {
    script->asked.push_back(name() + " " + call.name());
    script->involved.clear();
    for (const TensorKind* const kind : kinds) script->involved.push_back(kind->name());
    const auto answer = script->answers.find(name());
    return answer == script->answers.end() ? std::nullopt : answer->second(call);
  }
};

struct Base : KindOf<Base, Scripted> {
  std::string name() const override { return "base"; }
};
struct Derived : KindOf<Derived, Base> {
  std::string name() const override { return "derived"; }
};
struct Other : KindOf<Other, Scripted> {
  std::string name() const override { return "other"; }
};
struct OptedOut : KindOf<OptedOut, Base> {
  std::string name() const override { return "opted out"; }
  bool overrides() const override { return false; }
};

class Override : public testing::Test {
 protected:
  Override() { script = &own; }

  template <typename Kind>
  Tensor As() const {
    return x.Wrap(std::make_shared<Kind>());
  }
  static Handled Pass(const BoundOp& call) { return call.PassOn(); }

  Script own;
  const Tensor x = Vector(kF32, {1, 2});
};

TEST_F(Override, AKindGetsTheOpTheKindsAndTheBoundArguments) {
  own.answers["base"] = [](const BoundOp& call) -> Handled {
    EXPECT_EQ(call.name(), "nn.layer_norm");
    EXPECT_EQ(*call.Get<Dims>("normalized_shape"), Dims{2});
    EXPECT_EQ(call.Get<Tensor>("weight")->kind()->name(), "other");
    EXPECT_EQ(call.Get<Tensor>("bias"), nullptr);
    EXPECT_EQ(*call.Get<double>("eps"), 1e-5);
    EXPECT_MESSAGE("has no parameter 'gain'", call.Get<Tensor>("gain"));
    EXPECT_MESSAGE("has another type", call.Get<bool>("eps"));
    return Tensor(7);
  };
  EXPECT_TRUE(Same(nn::LayerNorm(As<Base>(), 2, As<Other>()), 7));
  EXPECT_THAT(own.involved, ElementsAre("base", "other"));
}

TEST_F(Override, DerivedKindsGoBeforeTheirBasesAndThenFromLeftToRight) {
  const std::string message = MessageOf([&] {
    Apply("ops.concat", {As<Other>(), As<Base>(), x, As<Derived>(), As<Other>()}, {int64_t{0}});
  });
  EXPECT_THAT(own.asked, ElementsAre("other ops.concat", "derived ops.concat", "base ops.concat"));
  EXPECT_THAT(message, testing::HasSubstr("the required op ops.concat is not implemented by any "
                                          "of the kinds other, derived, base"));
}

TEST_F(Override, TheNextKindIsAskedOnlyIfOneDeclines) {
  own.answers["other"] = [](const BoundOp&) { return Tensor(1); };
  EXPECT_TRUE(Same(As<Base>() * As<Other>(), 1));
  EXPECT_TRUE(Same(As<Other>() * As<Base>(), 1));
  EXPECT_THAT(own.asked, ElementsAre("base multiply", "other multiply", "other multiply"));
}

TEST_F(Override, ListsAreSearched) {
  own.answers["base"] = [](const BoundOp& call) { return Tensor(std::ssize(call.tensors())); };
  EXPECT_TRUE(Same(Stack({x, x, As<Base>()}), 3));
}

TEST_F(Override, ADerivedKindCanOptOut) {
  EXPECT_TRUE(Same(As<OptedOut>() + As<OptedOut>(), Vector(kF32, {2, 4})));
  EXPECT_TRUE(own.asked.empty());
  EXPECT_FALSE(HasOverride(As<OptedOut>()));
  own.answers["base"] = Pass;
  EXPECT_TRUE(Same(As<OptedOut>() + As<Base>(), Vector(kF32, {2, 4})));
  EXPECT_THAT(own.involved, ElementsAre("base"));
}

TEST_F(Override, AnOpThatIsDeclinedRunsByItsDefinition) {
  own.answers["base"] = [](const BoundOp& call) {
    return call.name() == "negative" || call.name() == "add" ? Pass(call) : std::nullopt;
  };
  EXPECT_TRUE(Same(x - As<Base>(), Vector(kF32, {0, 0})));
  EXPECT_THAT(own.asked, ElementsAre("base subtract", "base negative"));
  EXPECT_MESSAGE("the required op exp is not implemented by the kind base",
                 nn::Sigmoid(-x * x).Wrap(std::make_shared<Base>()).Exp());
}

TEST_F(Override, ADefinitionReachesTheOpsThatAKindTakes) {
  own.answers["base"] = [this](const BoundOp& call) -> Handled {
    return call.name() == "nn.log_softmax" ? Handled(-x) : std::nullopt;
  };
  EXPECT_TRUE(
      Close(nn::CrossEntropy(As<Base>(), Tensor::Scalar<int64_t>(1)), Array(kF32, {}, {2})));
}

TEST_F(Override, PassingOnReachesTheKindsBelowAndThenTheWrappedTensors) {
  own.answers = {{"derived", Pass}, {"base", Pass}};
  EXPECT_TRUE(Same(As<Base>() * As<Derived>(), Vector(kF32, {1, 4})));
  EXPECT_THAT(own.asked, ElementsAre("derived multiply", "base multiply"));
  EXPECT_MESSAGE("not implemented by the kind other", As<Base>() * As<Other>());
}

TEST_F(Override, AHandlerCanPassOnOtherArguments) {
  own.answers["base"] = [](const BoundOp& call) {
    return call.With({call.tensors()[0], Vector(kF32, {10, 10})}).PassOn();
  };
  EXPECT_TRUE(Same(As<Base>() + x, Vector(kF32, {11, 12})));
}

TEST_F(Override, OneCallRunsWithKindsDisabled) {
  const std::vector<Argument> arguments = {As<Base>(), As<Other>()};
  EXPECT_TRUE(Same(CallWithoutKinds(OpTable::Get().At("add"), arguments)[0], x + x));
  EXPECT_TRUE(own.asked.empty());
  EXPECT_EQ(CurrentOverrides(), Overrides::kEnabled);
  const Tensor rows = ragged::FromRows({x});
  const DisableKinds guard;
  EXPECT_MESSAGE("no kernel for a ragged tensor, and kinds are disabled", rows + rows);
}

TEST_F(Override, AHandlerThatReturnsNoTensorIsNamed) {
  own.answers["base"] = [](const BoundOp&) { return Tensors(); };
  EXPECT_MESSAGE("the kind base took exp, but did not return one tensor", Exp(As<Base>()));
}

TEST_F(Override, OperatorsAndMethodsReachTheNamedOps) {
  own.answers["base"] = [this](const BoundOp&) { return x; };
  const Tensor a = As<Base>();
  const Tensors results = {a + x,
                           x - a,
                           a * a,
                           x / a,
                           -a,
                           a<x, a>
                               x,
                           a <= x,
                           a >= x,
                           a & a,
                           a | a,
                           ~a,
                           a.Abs(),
                           a.Exp(),
                           a.Log(),
                           a.Max(),
                           a.Mean(),
                           a.Min(),
                           a.Pow(2),
                           a.Relu(),
                           a.Sigmoid(),
                           a.Sum(),
                           a.Sqrt(),
                           a.Tanh(),
                           a.Softmax(),
                           a.Squeeze(),
                           a.Matmul(x),
                           a[0],
                           a.Clip(0, 1),
                           a.AsType(kF64),
                           a.Reshape({1, 2}),
                           a.ExpandDims(0),
                           a.MatrixTranspose()};
  Names expected = {"add",         "subtract",    "multiply",
                    "divide",      "negative",    "less",
                    "greater",     "less_equal",  "greater_equal",
                    "bitwise_and", "bitwise_or",  "bitwise_invert",
                    "abs",         "exp",         "log",
                    "max",         "mean",        "min",
                    "pow",         "nn.relu",     "nn.sigmoid",
                    "sum",         "sqrt",        "tanh",
                    "nn.softmax",  "squeeze",     "matmul",
                    "take",        "clip",        "astype",
                    "reshape",     "expand_dims", "matrix_transpose"};
  for (std::string& name : expected) name.insert(0, "base ");
  EXPECT_EQ(own.asked, expected);
}

TEST_F(Override, MetadataIsNoOp) {
  const Tensor a = As<Base>();
  EXPECT_EQ(a.dims(), Dims{2});
  EXPECT_TRUE(Same(Dim(a, 0), 2));
  EXPECT_EQ(a.layout() + a.device(), "densecpu");
  EXPECT_TRUE(own.asked.empty());
}

TEST_F(Override, AModeGoesBeforeKindsAndSeesCreationOps) {
  own.answers["base"] = Pass;
  Spy spy(true);
  const ModeGuard guard(spy);
  Zeros({3});
  random::Normal({3}, kF32, 0, 1, {1});
  Exp(As<Base>());
  EXPECT_THAT(spy.names(), ElementsAre("zeros", "random.normal", "exp"));
  EXPECT_THAT(own.asked, ElementsAre("base exp"));
}

TEST_F(Override, ModesStackAndOneThatDeclinesSeesTheParts) {
  Spy outer;
  const ModeGuard outer_guard(outer);
  {
    Spy inner(true);
    const ModeGuard inner_guard(inner);
    EXPECT_TRUE(Same(Square(x), Vector(kF32, {1, 4})));
    EXPECT_THAT(inner.names(), ElementsAre("square"));
  }
  Negative(x);
  EXPECT_THAT(outer.names(), ElementsAre("square", "multiply", "negative"));
}

TEST_F(Override, AModeIsOffInsideItsOwnHandlerAndOnAgainAfterAnError) {
  struct Doubling : Mode {
    Handled Handle(const BoundOp& call) override {
      EXPECT_FALSE(HasMode());
      const Tensor result = call.Restart()[0];
      return result + result;
    }
  } doubling;
  const ModeGuard guard(doubling);
  EXPECT_MESSAGE("error[arithmetic]", FloorDivide(1, 0));
  EXPECT_TRUE(Same(-x, Vector(kF32, {-2, -4})));
}

TEST_F(Override, HasOverrideTakesOneValueAListOrArguments) {
  const auto all = [&](const Tensor& y, Modes modes) {
    const std::vector<Argument> arguments = {int64_t{1}, x, Tensors{x, y}};
    return std::set{HasOverride(y, modes), HasOverride(Tensors{x, y}, modes),
                    HasOverride(arguments, modes)};
  };
  EXPECT_THAT(all(2.5, Modes::kCount), ElementsAre(false));
  EXPECT_THAT(all(As<Base>(), Modes::kCount), ElementsAre(true));
  Spy spy;
  const ModeGuard guard(spy);
  EXPECT_THAT(all(x, Modes::kCount), ElementsAre(true));
  EXPECT_THAT(all(x, Modes::kIgnore), ElementsAre(false));
  const DisableKinds kinds;
  EXPECT_THAT(all(As<Base>(), Modes::kIgnore), ElementsAre(false));
  EXPECT_THAT(all(As<Base>(), Modes::kCount), ElementsAre(true));
  const DisableAll everything;
  EXPECT_THAT(all(As<Base>(), Modes::kCount), ElementsAre(false));
}

// Opens the guards that `nesting` spells, one inside another, and checks who sees an op in each.
void Nest(const std::string& nesting, Overrides expected, const Tensor& kinded, const Spy& spy) {
  const auto check = [&] {
    const size_t modes = spy.names().size();
    const size_t kinds = script->asked.size();
    Negative(kinded);
    EXPECT_EQ(CurrentOverrides(), expected);
    EXPECT_EQ(spy.names().size() > modes, expected != Overrides::kAllDisabled);
    EXPECT_EQ(script->asked.size() > kinds, expected == Overrides::kEnabled);
  };
  check();
  if (nesting.empty()) return;
  if (nesting[0] == '!') throw Error("test", "leaves by an error");
  const std::string message = MessageOf([&] {
    if (nesting[0] == 'a') {
      const DisableAll guard;
      Nest(nesting.substr(1), Overrides::kAllDisabled, kinded, spy);
    } else {
      const DisableKinds guard;
      Nest(nesting.substr(1),
           expected == Overrides::kAllDisabled ? expected : Overrides::kKindsDisabled, kinded, spy);
    }
  });
  check();
  if (message != "no error") throw Error("test", message);
}

TEST_F(Override, EveryNestingOfTheGuardsRestoresTheStateOnErrorsToo) {
  own.answers["base"] = Pass;
  Spy spy;
  const ModeGuard guard(spy);
  Names nestings = {""};
  for (size_t i = 0; nestings[i].size() < 4; ++i)
    nestings.insert(nestings.end(), {nestings[i] + "a", nestings[i] + "k"});
  for (const std::string& nesting : nestings) {
    SCOPED_TRACE(nesting);
    Nest(nesting, Overrides::kEnabled, As<Base>(), spy);
    EXPECT_MESSAGE("leaves by an error",
                   (Nest(nesting + "!", Overrides::kEnabled, As<Base>(), spy)));
    EXPECT_EQ(CurrentOverrides(), Overrides::kEnabled);
  }
}

TEST_F(Override, ATensorThatIsNotDefinedIsRefused) {
  EXPECT_MESSAGE("add was given a tensor that is not defined", x + x.grad());
  EXPECT_MESSAGE("concat was given a tensor that is not defined", Concat({x, Tensor()}));
  EXPECT_MESSAGE("a base tensor has no elements", As<Base>().As<float>());
  EXPECT_MESSAGE("are not float64", x.values<double>());
  EXPECT_MESSAGE("does not hold 1 value", Tensor::Of<float>({2}, {1}));
}

}  // namespace
}  // namespace tributary
