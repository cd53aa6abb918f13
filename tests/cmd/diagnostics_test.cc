#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/cmd/training.h"

namespace tributary {
namespace {

using testing::ContainsRegex;

constexpr const char* kProgram = R"(import tributary as tb
def loss(w, x):
    y = tb.exp(w @ x) + 1
    z = tb.sqrt(y - 2) * 3
    return tb.sum(tb.where(y > 2, z, 0))
@tb.computation
def main(x: tb.Clients[tb.float32[2, 2]]):
    return tb.federated_sum(tb.federated_map(lambda x: tb.grad(loss)(tb.eye(2), x), x))
)";

// In this process, and on workers.
class Diagnostics : public testing::TestWithParam<std::vector<std::string>> {
 protected:
  Finished Run(const std::string& second_client, const std::vector<std::string>& flags) const {
    const std::vector<std::string> run = {"run", scratch.Write("p.py", kProgram), "--arg",
                                          "x=[[[1,2],[3,4]]," + second_client + ",[[1,1],[1,1]]]"};
    return RunTrib(Joined(Joined(run, flags), GetParam()));
  }

  const Scratch scratch;
};

TEST_P(Diagnostics, AProfileCountsEachKernelAtItsLineAndChangesNoResult) {
  const Finished run = Run("[[2,1],[1,2]]", {"--profile"});
  EXPECT_EQ(run.output, Run("[[2,1],[1,2]]", {}).output);
  // The product and its transpose, at each of three clients.
  EXPECT_THAT(run.errors, ContainsRegex(" 6 +[^ ]*p.py:3 +matmul\n"));
  EXPECT_THAT(run.errors, ContainsRegex(" 3 +[^ ]*p.py:4 +multiply, subtract, sqrt, "));
  EXPECT_THAT(run.errors, ContainsRegex("100.0% +[0-9]+ +total"));
}

TEST_P(Diagnostics, ANumericsCheckStopsAtTheFirstNanEvenInsideAFusedChain) {
  const Finished clean = Run("[[2,1],[1,2]]", {"--check-numerics"});
  EXPECT_EQ(clean.output, Run("[[2,1],[1,2]]", {}).output);
  EXPECT_THAT(Run("[[2,-1],[1,2]]", {}).output, testing::HasSubstr("NaN"));
  const Finished run = Run("[[2,-1],[1,2]]", {"--check-numerics"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.errors, ContainsRegex("p.py:4:9: error\\[numerics\\]: .*sqrt gave NaN"));
  EXPECT_THAT(Run("[[2,\"NaN\"],[1,2]]", {"--check-numerics"}).errors,
              ContainsRegex("p.py:3:[0-9]+: .*matmul gave NaN, from an argument that has one"));
}

INSTANTIATE_TEST_SUITE_P(, Diagnostics,
                         testing::Values(std::vector<std::string>{},
                                         std::vector<std::string>{"--workers", "2"}));

}  // namespace
}  // namespace tributary
