#include "compiler/trace.h"

#include "absl/strings/str_cat.h"
#include "compiler/encoding.h"
#include "gmock/gmock.h"
#include "runtime/session.h"
#include "tensor/ragged.h"

namespace tributary {
namespace {

using testing::HasSubstr;
using Placed = Tracer::Placed;
using Results = std::vector<Placed>;

Placed Clients(Tracer& tracer, const TensorSpec& spec) {
  return tracer.Parameter("data", ir::Placement::kClients, {{"x", spec}});
}

// The result of `main`, after a trip through its stored form, or the message of its failure.
std::string RunMain(const Tracer::Body& body, const std::string& data, JobOptions options = {}) {
  const absl::StatusOr<Program> traced = Tracer::Trace({{"main", body}});
  if (!traced.ok()) return std::string(traced.status().message());
  const JobSpec spec{
      .executable = *Executable::Create(DecodeProgram(EncodeProgram(*traced)).value()),
      .arguments = {{"data", data}},
      .options = std::move(options)};
  std::string result;
  const auto keep = [&result](const std::string& line) { return result = line, absl::OkStatus(); };
  const auto session = Session::Simulate(spec, {}, 1, {.result = keep});
  const absl::Status status = session.ok() ? (*session)->Run() : session.status();
  return status.ok() ? result : std::string(status.message());
}

TEST(Tracer, RecordsRaggedOpsBackwardPassesAndChangesInPlace) {
  Tensor captured = ragged::FromRows({{1.0, 10.0}, {100.0}});
  const auto local = [&](const Fields& data) {
    Tensor w = Ones({2, 1}).set_requires_grad();
    Sum(data.at("x") * captured * w).Backward();
    const NoGrad no_grad;
    w -= w.grad();
    captured *= 0;
    return Fields{{"w", w}, {"rows", data.at("x") + 1}};
  };
  const auto main = [&](Tracer& tracer) {
    return Results{
        tracer.Map(local, Clients(tracer, {DType::kFloat32, {kUnknown, kUnknown}, false, 1}))};
  };
  EXPECT_EQ(RunMain(main, R"([{"x": [[1, 2], [3]]}])"),
            R"([{"rows": [[2.0, 3.0], [4.0]], "w": [[-20.0], [-299.0]]}])");
}

TEST(Tracer, AggregatesFoldInOrder) {
  const auto append = [](const Fields& a, const Fields& b) {
    return Fields{{"x", a.at("x") * Pow(10, b.contains("n") ? b.at("n") : 1) + b.at("x")},
                  {"n", a.at("n") + (b.contains("n") ? b.at("n") : 1)}};
  };
  const auto main = [&](Tracer& tracer) {
    const Placed x = Clients(tracer, {DType::kInt64});
    const auto same = [](const Fields& total) { return total; };
    return Results{tracer.Aggregate(x, {{"x", 0}, {"n", 0}}, append, append, same),
                   tracer.Sum(x),
                   tracer.Min(x),
                   tracer.Max(x),
                   tracer.Mean(x),
                   tracer.Mean(x, x)};
  };
  EXPECT_EQ(RunMain(main, R"([{"x": 1}, {"x": 4}, {"x": 3}, {"x": 2}])", {.subrounds = 2}),
            R"([{"n": 4, "x": 1432}, {"x": 10}, {"x": 1}, {"x": 4}, {"x": 2.5}, {"x": 3.0}])");
}

TEST(Tracer, DrawsDifferByClientByCallAndBySeed) {
  const auto main = [](Tracer& tracer) {
    const auto draw = [](const Fields&) {
      const Tensor first = random::Uniform();
      return Fields{{"first", first}, {"same", Equal(first, random::Uniform())}};
    };
    const Placed draws = tracer.Map(draw, Clients(tracer, {DType::kInt64}));
    const auto compare = [](const Fields& low, const Fields& high) {
      return Fields{{"any_same", high.at("same") | Equal(low.at("first"), high.at("first"))},
                    {"low", low.at("first")}};
    };
    return Results{tracer.Map(compare, tracer.Min(draws), tracer.Max(draws))};
  };
  const std::string data = R"([{"x": 0}, {"x": 0}])";
  EXPECT_THAT(RunMain(main, data), HasSubstr(R"("any_same": false)"));
  EXPECT_EQ(RunMain(main, data), RunMain(main, data));
  EXPECT_NE(RunMain(main, data), RunMain(main, data, {.seed = 1}));
}

TEST(Tracer, ErrorsNameTheLineOfCpp) {
  const auto run = [](const Tracer::Unary& local) {
    const auto main = [&](Tracer& tracer) {
      return Results{tracer.Map(local, Clients(tracer, {DType::kFloat32, {2}}))};
    };
    return RunMain(main, R"([{"x": [1, -1]}])", {.check_numerics = true});
  };
  const int line = __LINE__ + 1;
  const auto logarithm = [](const Fields& f) { return Fields{{"y", Log(f.at("x"))}}; };
  const auto misfit = [](const Fields& f) { return Fields{{"y", f.at("x") + Ones({3})}}; };
  const auto peeks = [](const Fields& f) { return Fields{{"y", f.at("x").As<double>()}}; };
  EXPECT_THAT(run(logarithm),
              testing::ContainsRegex(absl::StrCat("test.cc:", line, ":.*log gave NaN")));
  EXPECT_THAT(run(misfit),
              testing::ContainsRegex(absl::StrCat("test.cc:", line + 1, ":.*broadcast")));
  EXPECT_THAT(run(peeks), HasSubstr("a traced tensor has no elements"));
}

}  // namespace
}  // namespace tributary
