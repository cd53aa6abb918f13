#include "compiler/ir/blocks.h"

#include "base/error.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/builder.h"
#include "compiler/passes/rewriter.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/core_functions.h"
#include "tensor/ops/op_table.h"
#include "tests/compiler/type_text.h"

namespace tributary::ir {
namespace {

using testing::ElementsAre;

constexpr auto kLocal = Builder::ScopeKind::kLocal;

Expr Plus(const Expr& a, const Expr& b) { return MakeOp(*OpTable::Get().Find("add"), {a, b}, {}); }

std::vector<std::string> OpsIn(const Expr& expr) {
  std::vector<std::string> names;
  Visit(expr, [&](const Expr& node) {
    if (const auto* call = node.As<OpCall>()) names.push_back(call->op->name());
  });
  return names;
}

class Blocks : public testing::Test {
 protected:
  const Expr x = MakeReference("x", T("float32"));
  const Expr y = MakeReference("y", T("float32"));
  const Expr z = MakeReference("z", T("float32"));
};

TEST_F(Blocks, FreeVariablesLeaveOutWhatIsBound) {
  EXPECT_THAT(FreeVariables(MakeLambda(x, Plus(Plus(z, x), Plus(y, z)))), ElementsAre(z, y));
  EXPECT_THAT(FreeVariables(MakeBlock({{y, Plus(x, x)}}, Plus(y, z))), ElementsAre(x, z));
  EXPECT_THAT(FreeVariables(MakeStruct({MakeLambda(x, x), x})), ElementsAre(x));
}

TEST_F(Blocks, VisitSeesASharedNodeOnceAndChildrenFirst) {
  const Expr shared = Plus(x, y);
  const Expr whole = Plus(shared, shared);
  std::vector<Expr> seen;
  Visit(whole, [&](const Expr& node) { seen.push_back(node); });
  EXPECT_THAT(seen, ElementsAre(x, y, shared, whole));
}

TEST_F(Blocks, ContainsLooksInsideLambdas) {
  const Expr lambda = MakeLambda(x, Plus(x, y));
  EXPECT_TRUE(Contains(lambda, [&](const Expr& node) { return node == y; }));
  EXPECT_FALSE(Contains(lambda, [&](const Expr& node) { return node == z; }));
}

TEST_F(Blocks, AVariableHasOneBinderAndStaysInItsScope) {
  const Expr identity = MakeLambda(x, x);
  EXPECT_NO_THROW(CheckScopes(MakeStruct({identity, identity})));
  EXPECT_THROW(CheckScopes(MakeStruct({identity, MakeLambda(x, x)})), Error);
  EXPECT_THROW(CheckScopes(MakeLambda(MakeStruct({x, x}), x)), Error);
  EXPECT_THROW(CheckScopes(MakeLambda(x, y)), Error);
  EXPECT_THROW(CheckScopes(MakeBlock({{x, x}}, x)), Error);
}

TEST_F(Blocks, NoIllTypedBlockCanBeMade) {
  const Expr count = MakeReference("n", T("int32"));
  const Expr flag = MakeReference("flag", T("bool"));
  const Expr placed = MakeReference("p", T("float32@SERVER"));
  EXPECT_THROW(Plus(x, count), Error);
  EXPECT_THROW(MakeSelection(MakeStruct({x}), 1), Error);
  EXPECT_THROW(MakeCall(MakeLambda(x, x), count), Error);
  EXPECT_THROW(MakeBlock({{x, count}}, x), Error);
  EXPECT_THROW(MakeLambda(Plus(x, y), x), Error);
  EXPECT_THROW(MakeLambda(x, MakeLambda(y, y)), Error);
  EXPECT_THROW(MakeIf(x, MakeLambda({}, x), MakeLambda({}, y)), Error);
  EXPECT_THROW(MakeIf(flag, MakeLambda({}, x), MakeLambda({}, count)), Error);
  EXPECT_THROW(MakeIf(flag, MakeLambda({}, placed), MakeLambda({}, placed)), Error);
  EXPECT_THROW(MakeWhile(MakeLambda(x, flag), MakeLambda(y, count), z), Error);
  EXPECT_THROW(MakeIntrinsicCall(IntrinsicId::kSum, placed), Error);
}

TEST(Builder, RecordsOpsButFoldsConstantsAndRepeats) {
  Builder builder;
  const Expr lambda = builder.Function(kLocal, T("float32[3]"), [](const Expr& parameter) {
    const Tensor v = ToTensor(parameter);
    const Tensor first = Exp(v);
    return ToExpr(first * Exp(v) + (Tensor(2) + 3));
  });
  EXPECT_EQ(lambda.type(), T("(float32[3] -> float32[3])"));
  EXPECT_THAT(OpsIn(lambda), ElementsAre("exp", "multiply", "add"));
}

TEST(Normalize, DropsUnusedLoopStateButKeepsWhatCanFail) {
  Builder builder;
  const Expr lambda =
      builder.Function(kLocal, T("<float32,float32,float32[?]>"), [&](const Expr& p) {
        Take(ToTensor(Select(p, 2)), 5, 0);
        Sqrt(ToTensor(Select(p, 2)));
        const Expr last = builder.Loop(
            T("<float32,float32>"), MakeStruct({Select(p, 0), Select(p, 1)}),
            [](const Expr& state) { return ToExpr(ToTensor(Select(state, 0)) < 9); },
            [](const Expr& state) {
              return MakeStruct({ToExpr(Exp(ToTensor(Select(state, 0)))),
                                 ToExpr(Log(ToTensor(Select(state, 1))))});
            });
        return Select(last, 0);
      });
  EXPECT_THAT(OpsIn(Normalize(lambda)), ElementsAre("ops.take", "less", "exp"));
}

}  // namespace
}  // namespace tributary::ir
