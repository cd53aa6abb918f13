#include <set>

#include "absl/strings/str_format.h"
#include "compiler/encoding.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "compiler/source/source.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/compiler/local_program.h"

namespace tributary {
namespace {

using testing::HasSubstr;

// `large()` makes a function that is worth memoising. Each has the same name.
constexpr const char* kPrelude = R"(
import tributary as tb

def large(k):
    def f(a, b):
        for _ in [0] * 30:
            a = tb.sin(a) * k
        return a * b
    return f

f, g = large(1.5), large(0.5)

@tb.computation
def main(x: tb.float64, y: tb.float64):
    f(x, y), g(x, y)
)";

std::multiset<std::string> MemoizedFunctions(const std::string& body) {
  std::multiset<std::string> names;
  ir::Visit(LocalProgram(kPrelude + body).program().entries()[0].AsLambda(),
            [&](const ir::Expr& node) {
              if (ir::IsMemoizedFunction(node)) names.insert(node.As<ir::Lambda>()->name);
            });
  return names;
}

size_t TangentFunctions(const std::string& calls) {
  return MemoizedFunctions(absl::StrFormat(R"(
    def h(v):
        return %s
    tb.jvp(lambda v: f(v, y) + g(v, y), (x,), (x,))
    return tb.jvp(h, (x,), (x,)), tb.jvp(h, (y,), (x,))
)",
                                           calls))
      .count("f_jvp");
}

TEST(MemoizedCalls, AFunctionHasOneTangentFunctionForEachSetOfActiveArguments) {
  EXPECT_EQ(TangentFunctions("f(v, y) + f(2 * v, x) + f(f(v, x), y)"), 1);
  EXPECT_EQ(TangentFunctions("f(v, y) + f(y, v) + f(2 * v, y) + f(x, v)"), 2);
  EXPECT_EQ(TangentFunctions("f(v, y) + f(y, v) + f(v, 2 * v)"), 3);
}

TEST(MemoizedCalls, TwoFunctionsOfOneNameHaveTwo) {
  EXPECT_EQ(TangentFunctions("f(v, y) + g(v, y) + f(v, x)"), 2);
}

TEST(MemoizedCalls, ACallOnConstantsHasNone) { EXPECT_EQ(TangentFunctions("v * f(x, y)"), 0); }

std::string Doubling(int levels) {
  std::string source = "import tributary as tb\ndef f0(x):\n    return x * 0.5 + 1\n";
  for (int i = 1; i <= levels; ++i)
    absl::StrAppendFormat(&source, "def f%d(x):\n    return f%d(f%d(x)) - 1\n", i, i - 1, i - 1);
  return source +
         absl::StrFormat(
             "@tb.computation\ndef main(x: tb.float64):\n    return tb.jvp(f%d, (x,), (x,))\n",
             levels);
}

TEST(MemoizedCalls, TheStoredProgramGrowsWithItsSourceAndNotWithItsCalls) {
  const auto bytes = [](int levels) {
    return EncodeProgram(Compile(Doubling(levels), "p.py").value()).size();
  };
  EXPECT_LT(bytes(14), 4 * bytes(8));
  EXPECT_THAT(Compile(Doubling(40), "p.py").status().message(), HasSubstr("error[limit]"));
}

TEST(MemoizedCalls, ItSurvivesBeingStoredAndIsPrintedAsAFunction) {
  LocalProgram original(Doubling(8));
  const std::string source =
      ToSource(DecodeProgram(EncodeProgram(original.program())).value()).value();
  EXPECT_THAT(source, HasSubstr("\ndef f7_jvp("));
  const std::vector<Tensor> x = {Tensor::Scalar(3.0)};
  EXPECT_TRUE(std::ranges::equal(LocalProgram(source)(x), original(x), Identical));
}

TEST(Loops, AMillionStepsCompileToWhatTenDo) {
  const auto bytes = [](int steps) {
    return EncodeProgram(Compile(absl::StrFormat(R"(
import tributary as tb
def f(x):
    for i in range(%7d):
        x = tb.sin(x) + i
    return x
@tb.computation
def main(x: tb.float64):
    return tb.grad(f)(x)
)",
                                                 steps),
                                 "p.py")
                             .value())
        .size();
  };
  EXPECT_EQ(bytes(1'000'000), bytes(10));
}

}  // namespace
}  // namespace tributary
