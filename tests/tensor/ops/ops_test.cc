#include <algorithm>
#include <cmath>
#include <ostream>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "compiler/ir/analysis.h"
#include "compiler/source/source.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/core_functions.h"
#include "tensor/ops/op_table.h"
#include "tests/compiler/local_program.h"
#include "tests/executors/cuda/on_card.h"
#include "tests/tensor/ops/sample_lines.h"

namespace tributary {
namespace {

constexpr int64_t kSize = 1200;

constexpr const char* kProgram = R"(
import tributary as tb
from inputs import SIZE, checksum, makers
from tributary import nn

@tb.computation
def main(v: tb.float64[SIZE], a: tb.float64[SIZE], b: tb.float64[SIZE], zero: int):
    def leaves(v):
        real, positive, unit, ints, flags, definite = makers(v, $ZERO)
        return tb.tree_leaves($CALL)

    def f(v):
        return checksum(leaves(v))

    def forward(f, direction):
        return lambda v: tb.jvp(f, (v,), (direction,))[1]

    def reverse(f, direction):
        return lambda v: tb.sum(tb.grad(f)(v) * direction)

    def mapped_and_looped(g):
        points = tb.stack([v, v + a / 100, v - b / 100])
        return tb.vmap(g)(points), tb.stack([g(point) for point in points])

    def gradients_in_either_order():
        points = tb.stack([v, v + a / 100, v - b / 100])
        after = tb.grad(lambda points: tb.sum(tb.vmap(f)(points)))(points)
        inside, looped = mapped_and_looped(tb.grad(f))
        return [inside, looped, after, looped]

    modes = (forward, reverse)
    return $RESULT
)";
constexpr const char* kValue = R"(" ".join(f"{x.dtype}{list(x.shape)}" for x in leaves(v)), f(v))";
constexpr const char* kDerivatives =
    "f(v), [mode(f, a)(v) for mode in modes], [m(n(f, a), b)(v) for m in modes for n in modes]";

struct Sample : SampleLine {
  std::string Source(const char* result, bool hides_dimensions = false) const {
    return absl::StrReplaceAll(
        kProgram,
        {{"$CALL", fields[0]}, {"$RESULT", result}, {"$ZERO", hides_dimensions ? "zero" : "0"}});
  }
};

void PrintTo(const Sample& sample, std::ostream* out) { *out << sample.fields[0]; }

std::vector<Sample> ReadSamples() {
  std::vector<Sample> samples;
  for (const SampleLine& line : ReadSampleLines()) samples.push_back({line});
  return samples;
}

// As `numbers` in inputs.py.
Tensor Numbers(int seed) {
  std::vector<double> values(kSize);
  for (int64_t i = 0; i < kSize; ++i)
    values[i] = std::sin(static_cast<double>(i * i) * 0.37 + seed);
  return Tensor::Of<double>({kSize}, values);
}

// At the samples' point, moved by so much along each of the two directions.
std::vector<Tensor> At(double along_a = 0, double along_b = 0) {
  const Tensor a = Sqrt(Abs(Numbers(2))) - 0.7;
  const Tensor b = Numbers(3) * Numbers(4);
  return {Numbers(1) + along_a * a + along_b * b, a, b, Tensor::Scalar<int64_t>(0)};
}

testing::Matcher<double> Near(double expected, double tolerance) {
  return testing::DoubleNear(expected, tolerance * std::max(1.0, std::abs(expected)));
}

class Ops : public testing::TestWithParam<Sample> {
 protected:
  // Once with static dimensions, and once with those that only a run knows.
  static std::vector<bool> Shapes() {
    return GetParam().Is("static") ? std::vector{false} : std::vector{false, true};
  }
};

TEST_P(Ops, GivesWhatItsPeerGives) {
  const std::string_view last = GetParam().fields.back();
  const std::vector<Tensor> fixed = LocalProgram(GetParam().Source(kValue), kSamplePath)(At());
  const bool has_peer = !GetParam().Is("peer: none");
  ASSERT_EQ(last.starts_with("= "), has_peer) << "run peers.py";
  const size_t space = last.rfind(' ');
  const std::string types =
      has_peer ? std::string(last.substr(2, space - 2)) : *fixed[0].data<std::string>();
  const double sum = has_peer ? std::stod(std::string(last.substr(space))) : fixed[1].As<double>();
  for (const bool hidden : Shapes()) {
    const std::vector<Tensor> ours =
        hidden ? LocalProgram(GetParam().Source(kValue, true), kSamplePath)(At()) : fixed;
    EXPECT_EQ(*ours[0].data<std::string>(), types);
    EXPECT_THAT(ours[1].As<double>(), Near(sum, 1e-9));
  }
}

// Only the target on_card_test runs this.
TEST_P(Ops, OnCardGivesTheValueAndGradientOfTheCpu) {
  const bool has_gradient = !GetParam().Is("no-derivative");
  const LocalProgram program(GetParam().Source(has_gradient ? "f(v), tb.grad(f)(v)" : "f(v)"),
                             kSamplePath);
  ExpectWhatTheCpuGives(LocalFunction(program.program().entries().at(0).AsLambda()), {At()}, 1e-9);
}

TEST_P(Ops, BothModesAgreeWithFiniteDifferencesAtFirstAndSecondOrder) {
  if (GetParam().Is("no-derivative")) {
    for (const char* const result : {"forward(f, a)(v)", "reverse(f, a)(v)"}) {
      EXPECT_THAT(Compile(GetParam().Source(result), kSamplePath).status().message(),
                  testing::HasSubstr("error[no-derivative]"));
    }
    return;
  }
  constexpr double kStep = 1e-6;
  for (const bool hidden : Shapes()) {
    LocalProgram program(GetParam().Source(kDerivatives, hidden), kSamplePath);
    const auto difference = [&](int result, double a, double b) {
      const double change =
          program(At(a, b))[result].As<double>() - program(At(-a, -b))[result].As<double>();
      return GetParam().Is("constant") ? 0 : change / (2 * kStep);
    };
    const double first = difference(0, kStep, 0);
    const double second = difference(1, 0, kStep);
    const std::vector<Tensor> ours = program(At());
    ASSERT_EQ(ours.size(), 7);
    for (int i = 1; i < 7; ++i)
      EXPECT_THAT(ours[i].As<double>(), Near(i < 3 ? first : second, 2e-6))
          << "result " << i << ", hidden " << hidden;
  }
}

TEST_P(Ops, ItsSourceCompilesToTheSameBits) {
  const char* const result =
      GetParam().Is("no-derivative") ? "f(v)" : "leaves(v), forward(reverse(f, a), b)(v)";
  LocalProgram program(GetParam().Source(result, Shapes().back()), kSamplePath);
  const std::string source = ToSource(program.program()).value();
  EXPECT_TRUE(std::ranges::equal(LocalProgram(source)(At()), program(At()), Identical)) << source;
}

TEST_P(Ops, MappedOverABatchGivesWhatALoopGives) {
  const char* const pairs = GetParam().Is("no-derivative")
                                ? "mapped_and_looped(f)"
                                : "mapped_and_looped(f), gradients_in_either_order()";
  for (const bool hidden : Shapes()) {
    const Tensors results = LocalProgram(GetParam().Source(pairs, hidden), kSamplePath)(At());
    for (size_t i = 0; i < results.size(); i += 2) {
      EXPECT_TRUE(All(IsClose(results[i], results[i + 1], 1e-9, 1e-9)).As<bool>())
          << "pair " << i / 2 << ", hidden " << hidden;
    }
  }
}

std::string NameOf(const testing::TestParamInfo<Sample>& info) {
  std::string name = info.param.fields[0].substr(0, info.param.fields[0].find('('));
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return absl::StrCat(info.index, "_", name);
}

INSTANTIATE_TEST_SUITE_P(, Ops, testing::ValuesIn(ReadSamples()), NameOf);

// An op is called by name. A primitive may instead be part of what a sample compiles to.
TEST(OpTable, EveryOpHasASample) {
  std::string calls;
  std::set<std::string> primitives;
  for (const Sample& sample : ReadSamples()) {
    calls += " " + absl::StrReplaceAll(sample.fields[0], {{"tb.", " "}});
    const absl::StatusOr<Program> program =
        Compile(sample.Source("leaves(v)", !sample.Is("static")), kSamplePath);
    ASSERT_TRUE(program.ok()) << program.status();
    ir::Visit(program->entries()[0].AsLambda(), [&](const ir::Expr& node) {
      if (const auto* call = node.As<ir::OpCall>()) primitives.insert(call->op->name());
    });
  }
  for (const auto& [name, op] : OpTable::Get().ops()) {
    EXPECT_TRUE(absl::StrContains(calls, " " + name + "(") ||
                (name.starts_with("ops.") && primitives.contains(name)))
        << name << " has no line in samples.txt";
  }
}

}  // namespace
}  // namespace tributary
