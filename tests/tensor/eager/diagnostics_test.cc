#include "tensor/diagnostics.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "tensor/autograd.h"
#include "tensor/functions.h"
#include "tensor/ragged.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/eager/kinds.h"

namespace tributary {
namespace {

std::string Line(int number) { return absl::StrCat(__FILE__, ":", number); }

TEST(Profile, CountsTheOutermostOpsByLineAndBackwardStepsAtTheirs) {
  const Tensor x = Noise(kF32, {4, 4}, 1).set_requires_grad();
  const Tensor seed = Ones({4, 4});
  Profile profile;
  const ModeGuard guard(profile);
  const int first = __LINE__ + 1;
  for (int i = 0; i < 3; ++i) nn::Softmax(x * x);
  const Tensor y = x.Exp();
  y.Backward({.gradient = seed});
  std::map<std::pair<std::string, std::string>, int64_t> calls;
  for (const Profile::Row& row : profile.rows()) calls[{row.op, row.line}] = row.calls;
  EXPECT_EQ((calls[{"nn.softmax", Line(first)}]), 3);
  EXPECT_EQ((calls[{"multiply", Line(first)}]), 3);
  EXPECT_EQ((calls[{"exp", Line(first)}]), 0);
  EXPECT_EQ((calls[{"exp", Line(first + 1)}]), 1);
  EXPECT_EQ((calls[{"multiply", Line(first + 1)}]), 1);
  for (const Profile::Row& row : profile.rows())
    EXPECT_THAT(row.line, testing::StartsWith(__FILE__));
}

TEST(Profile, ItsTableShowsTheSlowestAndSumsTheRest) {
  Profile profile;
  for (int i = 1; i <= 50; ++i) profile.Add({"op", Line(i), 2, std::chrono::milliseconds(i)});
  const std::string table = profile.ToString();
  EXPECT_THAT(table, testing::ContainsRegex("op\n +50.000 +3.9% +2 +" + Line(50)));
  EXPECT_THAT(table,
              testing::ContainsRegex("55.000 +4.3% +20 +10 more\n +1275.000 100.0% +100 +total"));
}

TEST(NumericsCheck, NamesTheOpAndTheLineOfTheFirstNan) {
  const Tensor x = Vector(kF32, {0, -1});
  const Tensor rows = ragged::FromRows({x, Zeros({0})});
  const Tensor zero = Zeros({}).set_requires_grad();
  NumericsCheck check;
  const ModeGuard guard(check);
  const auto expect = [](const char* op, int line, const std::function<void()>& work) {
    EXPECT_THAT(MessageOf(work), testing::AllOf(testing::StartsWith(Line(line) + ":"),
                                                testing::HasSubstr(absl::StrCat(op, " gave NaN"))));
  };
  expect("log", __LINE__, [&] { Exp(Log(x) + 1); });
  expect("divide", __LINE__, [&] { (void)(x / x); });
  expect("divide", __LINE__, [&] { rows.Mean(1); });
  expect("sqrt", __LINE__, [&] { Sqrt(rows); });
  const int forward = __LINE__ + 1;
  const Tensor root = Sqrt(zero);
  expect("divide", forward, [&] { (root * 0).Backward(); });
}

TEST(NumericsCheck, FindsNothingInAnEmptyRow) {
  const Tensor values = Ones({2}).set_requires_grad();
  const Tensor r = ragged::FromLengths(values, Tensor::Of<int64_t>({2}, {0, 2}));
  NumericsCheck check;
  const ModeGuard guard(check);
  (nn::LogSoftmax(r, 1) + r.Softmax(1)).Sum().Backward();
  EXPECT_EQ(values.grad().ToString(), "[0.0, 0.0]");
}

TEST(NumericsCheck, LetsMissingValuesBeMovedAndFilledButNotComputedWith) {
  const Tensor x = Vector(kF32, {1, kNan, 3});
  NumericsCheck check;
  const ModeGuard guard(check);
  EXPECT_TRUE(Close(NanToNum(Flip(Concat({x, x}))).Sum(), Array(kF32, {}, {8})));
  EXPECT_TRUE(Close(NanStd(x), Array(kF32, {}, {1})));
  EXPECT_MESSAGE("add gave NaN, from an argument that has one", x + 1);
}

}  // namespace
}  // namespace tributary
