#include "compiler/autodiff/reverse.h"
#include "executors/cpu/local_function.h"
#include "gmock/gmock.h"
#include "tensor/autograd.h"
#include "tensor/functions.h"
#include "tensor/ragged/rows.h"
#include "tests/tensor/eager/kinds.h"
#include "tests/tensor/ops/uses.h"

// Every op of the table, run eagerly, against the same op compiled and against a kind that has only
// the required ops.
namespace tributary {
namespace {

bool IsVariable(const Tensor& x) { return IsFloating(x.dtype()) && !x.weak(); }

Tensor Elements(const Tensor& x) { return Flatten(x).AsType(DType::kFloat64); }

// One call, as a function from its floating arrays to a number.
class Subject {
 public:
  explicit Subject(const Use& use) : use_(use) {
    for (const Argument& argument : use.arguments) {
      ForEachTensor(argument, [this](const Tensor& x) {
        if (IsVariable(x)) point_.push_back(x);
      });
    }
  }

  const Tensors& point() const { return point_; }

  Tensor operator()(const Tensors& variables) const {
    std::vector<Argument> arguments = use_.arguments;
    auto next = variables.begin();
    for (Argument& argument : arguments)
      ForEachTensor(argument, [&next](Tensor& x) { x = IsVariable(x) ? *next++ : x; });
    Tensor total = Zeros({}, DType::kFloat64);
    for (const Tensor& result : CallForAll(*use_.op, arguments)) {
      if (result.dtype() == DType::kString) continue;
      const Tensor y = Elements(result);
      total = total + Sum(Sin(y) * Cos(Iota(Dim(y, 0))));
    }
    return total;
  }

  // The value, and then the gradients.
  Tensors Eagerly(Tensor (*as)(const Tensor&)) const {
    Tensors variables;
    for (const Tensor& x : point_) variables.push_back(as(x).Detach().set_requires_grad());
    const Tensor value = (*this)(variables);
    // Some ops only give constants.
    Tensors results = Grad(value + Zeros({}, DType::kFloat64).set_requires_grad(), variables);
    results.insert(results.begin(), value.Detach());
    return results;
  }

  Tensors Compiled() const {
    const LocalFunction function(Traced());
    const std::atomic<bool> cancelled = false;
    Tensors results;
    for (const Leaf& leaf : function.Call(ToValue(point_), {{}, {}, cancelled}))
      results.push_back(leaf.tensor);
    return results;
  }

 private:
  ir::Expr Traced() const {
    std::vector<ir::Type> types;
    for (const Tensor& x : point_) types.push_back(ir::Type::Tensor(x.spec()));
    const ir::Type type = ir::Type::Struct(types);
    ir::Builder builder;
    return builder.Function(ir::Builder::ScopeKind::kLocal, type, [&](const ir::Expr& point) {
      const ir::Expr lambda =
          builder.Function(ir::Builder::ScopeKind::kInline, type, [&](const ir::Expr& given) {
            Tensors variables;
            for (const ir::Expr& leaf : ir::Leaves(given)) variables.push_back(ir::ToTensor(leaf));
            return ir::ToExpr((*this)(variables));
          });
      ir::Vjp vjp(builder, lambda, point, {true});
      return ir::MakeStruct({vjp.result(), vjp.PullBack({Ones({}, DType::kFloat64)})});
    });
  }

  const Use& use_;
  Tensors point_;
};

Tensor AsItIs(const Tensor& x) { return x; }

// Both fail for want of a derivative, or both give the same numbers.
void ExpectAgreement(const std::function<Tensors()>& one, const std::function<Tensors()>& other,
                     double tolerance) {
  Tensors a, b;
  const std::string first = MessageOf([&] { a = one(); });
  const std::string second = MessageOf([&] { b = other(); });
  for (const std::string& message : {first, second})
    ASSERT_THAT(message, testing::HasSubstr(first == "no error" ? first : "error[no-derivative]"));
  ASSERT_EQ(a.size(), b.size());
  for (size_t i = 0; i < a.size(); ++i) {
    const Tensor opened = Sealed::Open(b[i]);
    ASSERT_EQ(a[i].spec(), opened.spec());
    EXPECT_TRUE(AllClose(a[i], opened, tolerance, tolerance, true).As<bool>())
        << a[i].ToString() << " and " << opened.ToString();
  }
}

template <typename Check>
void ForEachSubject(const Check& check) {
  for (const auto& [name, op] : OpTable::Get().ops()) {
    if (name.starts_with("ragged.") || name.starts_with("ops.ragged")) continue;
    const auto uses = AllUses().find(name);
    ASSERT_TRUE(uses != AllUses().end() && !uses->second.empty()) << name << " has no sample";
    for (const Use& use : uses->second) {
      SCOPED_TRACE(name);
      if (const Subject subject(use); !subject.point().empty()) check(subject);
    }
  }
}

TEST(EveryOp, HasTheSameGradientEagerAndCompiled) {
  ForEachSubject([](const Subject& f) {
    ExpectAgreement([&] { return f.Eagerly(AsItIs); }, [&] { return f.Compiled(); }, 1e-12);
  });
}

TEST(EveryOp, RunsWithItsGradientOnAKindThatHasOnlyTheRequiredOps) {
  ForEachSubject([](const Subject& f) {
    ExpectAgreement([&] { return f.Eagerly(AsItIs); }, [&] { return f.Eagerly(Sealed::Seal); },
                    1e-6);
  });
}

// What a call gives, or why it is refused, when each of its matrices is replaced.
std::string OutcomeOn(const Use& use, Tensor (*as)(const Tensor&)) {
  std::vector<Argument> arguments = use.arguments;
  for (Argument& argument : arguments) {
    ForEachTensor(argument, [as](Tensor& x) {
      if (x.rank() >= 2) x = as(ragged::FromPadded(x, Full({Dim(x, 0)}, Dim(x, 1))));
    });
  }
  std::string text;
  const std::string message = MessageOf([&] {
    for (const Tensor& result : CallForAll(*use.op, arguments)) text += result.ToString();
  });
  return message == "no error" ? text : "refused";
}

TEST(EveryOp, TakesOrRefusesRaggedRowsAlikeInAWrappingKind) {
  for (const auto& [name, uses] : AllUses()) {
    for (const Use& use : uses)
      EXPECT_EQ(OutcomeOn(use, AsItIs), OutcomeOn(use, Marked::Mark)) << name;
  }
}

}  // namespace
}  // namespace tributary
