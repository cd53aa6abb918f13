#include "runtime/session.h"

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/synchronization/notification.h"
#include "base/error.h"
#include "base/folders.h"
#include "compiler/compile.h"
#include "executors/state_file.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/job/result_line.h"
#include "runtime/schedule/fleet.h"
#include "runtime/store/run_folder.h"

namespace tributary {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// Each round adds the sum of all rows to the state. The score is highest when the state is 20.
constexpr const char* kAdding = R"(from typing import NamedTuple
import tributary as tb
class Rows(NamedTuple):
    x: tb.float32[None]
@tb.computation
def initialize():
    return tb.federated_value(tb.zeros(()), tb.SERVER)
@tb.computation
def step(state: tb.Server[tb.float32], rows: tb.Clients[Rows]):
    sums = tb.federated_map(lambda own: tb.sum(own.x), rows)
    total = tb.federated_sum(sums)
    return tb.federated_map(lambda s, t: s + t, state, total), {"total": total, "each": sums}
@tb.computation
def evaluate(state: tb.Server[tb.float32]):
    return tb.federated_map(lambda s: {"score": -abs(s - 20)}, state)
)";

constexpr const char* kScaling = R"(from typing import NamedTuple
import tributary as tb
class Line(NamedTuple):
    slope: tb.float32
    shift: tb.float32[2]
@tb.computation
def main(line: tb.Server[Line], x: tb.Clients[tb.float32]):
    return tb.federated_map(lambda f, v: f.slope * v + f.shift, tb.federated_broadcast(line), x)
)";

Tensor Floats(const std::vector<float>& values) {
  return Tensor::Of<float>({std::ssize(values)}, values);
}
float Number(const TypedValue& value) { return value.tensor().As<float>(); }

JobSpec SpecOf(const char* source, JobOptions options = {}) {
  return {.executable = Executable::Create(Compile(source, "p.py").value()).value(),
          .options = std::move(options)};
}

// Reached only if something hangs.
constexpr absl::Duration kPatience = absl::Minutes(1);

class WatchedFleet final : public Fleet {
 public:
  WatchedFleet(std::unique_ptr<Fleet> real, std::function<void()> on_look)
      : real_(std::move(real)), on_look_(std::move(on_look)) {}

  Presence Current(const JobSetup& setup) override {
    on_look_();
    return real_->Current(setup);
  }
  bool can_grow() const override { return false; }

 private:
  const std::unique_ptr<Fleet> real_;
  const std::function<void()> on_look_;
};

class SessionTest : public testing::Test {
 protected:
  SessionTest() {
    EXPECT_TRUE(
        data.AddClients("rows", {{"b", {{"x", Floats({3, 4})}}}, {"a", {{"x", Floats({1, 2})}}}})
            .ok());
  }

  std::unique_ptr<Session> Start(JobOptions options, SessionHost host = {}) {
    const JobEvents events{.result =
                               [this](const std::string& line) {
                                 lines.push_back(line);
                                 return absl::OkStatus();
                               },
                           .notice = [](const std::string&) {}};
    return Session::Simulate(SpecOf(kAdding, std::move(options)), data, 2, events, std::move(host))
        .value();
  }

  Catalog data;
  std::vector<std::string> lines;
};

TEST_F(SessionTest, GivesEachRoundAsTensors) {
  const auto session = Start({.rounds = 2});
  const RoundResult first = session->Step().value();
  EXPECT_EQ(first.round, 1);
  EXPECT_EQ(first.clients, 2);
  EXPECT_EQ(Number(first.step->value["total"]), 10);
  EXPECT_THAT(first.step->clients, ElementsAre("a", "b"));
  EXPECT_EQ(Number(first.step->value["each"].Items()[1]), 7);
  EXPECT_FALSE(first.evaluation);
  EXPECT_EQ(Number(session->state()), 10);
  ASSERT_FALSE(session->is_done());

  const RoundResult last = session->Step().value();
  EXPECT_EQ(Number(last.evaluation->value["score"]), 0);
  EXPECT_EQ(last.state_sha256.size(), 64);
  EXPECT_THAT(lines, ElementsAre(ToLine(first), ToLine(last)));
  EXPECT_TRUE(session->is_done());
  EXPECT_THAT(session->Step().status().message(), HasSubstr("no round left"));
}

TEST_F(SessionTest, NoRoundsGivesTheFirstState) {
  const RoundResult result = Start({.rounds = 0})->Step().value();
  EXPECT_FALSE(result.step);
  EXPECT_EQ(Number(result.evaluation->value["score"]), -20);
  EXPECT_THAT(lines, ElementsAre(StartsWith(R"({"round": 0, "evaluation": {"score": -20.0}, )")));
}

TEST_F(SessionTest, PatienceEndsItAfterTheBestRound) {
  const auto session = Start({.rounds = 9, .maximize = "score", .patience = 2});
  RoundResult last;
  while (!session->is_done()) last = session->Step().value();
  EXPECT_EQ(last.round, 4);
  EXPECT_TRUE(last.stopped_early);
  EXPECT_EQ(last.best->round, 2);
}

TEST_F(SessionTest, AnAbandonedRunCanEndAtTheRoundThatItHas) {
  const TemporaryFolder path = TemporaryFolder::Create().value();
  const auto folder = RunFolder::Open(path.path()).value();
  ASSERT_TRUE(Start({.rounds = 5}, {.folder = folder.get()})->Step().ok());

  const auto resumed = Start({.rounds = 1}, {.folder = folder.get()});
  EXPECT_EQ(Number(resumed->state()), 10);
  const RoundResult result = resumed->Step().value();
  EXPECT_EQ(Number(result.step->value["each"].Items()[0]), 3);
  ASSERT_EQ(lines.size(), 2);
  lines[0].pop_back();
  EXPECT_THAT(lines[1], StartsWith(lines[0] + R"(, "evaluation": {"score": -10.0})"));
  EXPECT_TRUE(Start({.rounds = 1}, {.folder = folder.get()})->is_done());
}

TEST_F(SessionTest, RunGoesOnDuringACommitAndShowsOnlyWhatTheFolderHas) {
  constexpr int kRounds = 40;
  const TemporaryFolder path = TemporaryFolder::Create().value();
  const auto folder = RunFolder::Open(path.path()).value();
  std::atomic<bool> is_ahead = false;
  std::atomic<int> started = 0;
  absl::Notification third_has_started;
  const JobEvents events{.result = [&](const std::string& line) {
    lines.push_back(line);
    EXPECT_GE(folder->checkpoint().value_or(Checkpoint()).round, std::ssize(lines));
    if (lines.size() == 1) is_ahead = third_has_started.WaitForNotificationWithTimeout(kPatience);
    return absl::OkStatus();
  }};
  auto fleet = std::make_unique<WatchedFleet>(MakeLocalFleet(data, 2), [&] {
    // Each call of an entry point looks at the fleet up to twice.
    if (++started == 10) third_has_started.Notify();
  });
  ASSERT_EQ(Session::Create(SpecOf(kAdding, {.rounds = kRounds}), std::move(fleet), events,
                            {.folder = folder.get()})
                .value()
                ->Run(),
            absl::OkStatus());
  EXPECT_TRUE(is_ahead);
  ASSERT_EQ(lines.size(), kRounds);
  EXPECT_EQ(folder->Files().value().at("metrics.jsonl"), absl::StrJoin(lines, "\n") + "\n");
  EXPECT_EQ(Number(Start({.rounds = kRounds}, {.folder = folder.get()})->state()), 10 * kRounds);
}

TEST_F(SessionTest, TheBestStateIsKeptAmongRoundsThatShareACommit) {
  const TemporaryFolder path = TemporaryFolder::Create().value();
  const auto folder = RunFolder::Open(path.path()).value();
  const auto session = Start({.rounds = 30, .maximize = "score"}, {.folder = folder.get()});
  ASSERT_EQ(session->Run(), absl::OkStatus());
  absl::Cord best = folder->Files().value().at("best.safetensors");
  const ir::Type type = ir::Type::Scalar(DType::kFloat32);
  EXPECT_EQ(DecodeState(best.Flatten(), type).value()[0].tensor.As<float>(), 20);
}

TEST_F(SessionTest, APauseEndsItBetweenRounds) {
  std::atomic<bool> pausing = false;
  const auto session = Start({.rounds = 3}, {.pausing = &pausing});
  ASSERT_TRUE(session->Step().ok());
  pausing = true;
  EXPECT_TRUE(absl::IsCancelled(session->Run()));
  EXPECT_TRUE(session->is_done());
  EXPECT_EQ(Number(session->state()), 10);
}

TEST_F(SessionTest, NamesOptionsAsItsFieldsDo) {
  EXPECT_EQ(Session::Simulate(SpecOf(kAdding, {.eval_every = 0}), data).status(),
            Refused("eval_every must be at least 1"));
  EXPECT_EQ(Session::Simulate({}).status(), Refused("the job has no executable"));
}

TEST_F(SessionTest, RowsInMemoryAreConvertedAndDivided) {
  const std::vector<int64_t> x = {1, 2, 3, 4, 5, 6};
  data = {};
  ASSERT_TRUE(data.AddRows("rows",
                           {{"x", Tensor::FromMemory(DType::kInt64, {6}, x.data(), nullptr)}},
                           "iid:3")
                  .ok());
  const RoundResult result = Start({})->Step().value();
  EXPECT_EQ(result.clients, 3);
  EXPECT_EQ(Number(result.step->value["total"]), 21);
}

TEST_F(SessionTest, BadColumnsAreRefusedByName) {
  const auto failure = [this](Catalog::Columns columns) {
    data = {};
    EXPECT_TRUE(data.AddRows("rows", std::move(columns)).ok());
    const absl::Status status = Start({})->Run();
    EXPECT_EQ(status.code(), kRefused);
    return std::string(status.message());
  };
  EXPECT_THAT(failure({{"x", Floats({1, 2})}, {"y", Floats({1})}}),
              HasSubstr("'x' has 2 rows, but 'y' has 1"));
  EXPECT_THAT(failure({{"z", Floats({1})}}), HasSubstr("'x'"));
  EXPECT_THAT(failure({{"x", Tensor::Scalar(1.0F)}}), HasSubstr("column 'x' must be"));
}

TEST(SessionArguments, MayBeTensorsOrJson) {
  JobSpec spec = SpecOf(kScaling);
  const TypedValue line =
      TypedValue::Record({{"shift", Floats({0, 100})}, {"slope", Tensor::Scalar(2.0F)}});
  const auto run = [&spec] { return ToLine(Session::Simulate(spec).value()->Step().value()); };
  spec.arguments = {{"line", line}, {"x", Floats({1, 3})}};
  EXPECT_EQ(run(), "[[2.0, 102.0], [6.0, 106.0]]");
  // This is how they reach a server.
  for (auto& [name, argument] : spec.arguments) argument = argument.ToJson();
  EXPECT_EQ(run(), "[[2.0, 102.0], [6.0, 106.0]]");

  spec.arguments["line"] = TypedValue::Tuple({Tensor::Scalar(2.0F), Floats({0})});
  EXPECT_THAT(Session::Simulate(spec).status().message(),
              HasSubstr("at .shift, the program wants float32[2], not float32[1]"));
}

TEST(PrivateSessions, HaveNoEpsilonIfAViewOfTheSameMemoryLeavesExactly) {
  constexpr const char* kBoth = R"(import tributary as tb
Rows = tb.Clients[{"x": tb.float32[None]}]
@tb.computation
def main(train: Rows, test: Rows):
    noisy = tb.privacy.count(train["x"], 2.0)
    return noisy, tb.federated_sum(tb.federated_map(tb.sum, test["x"]))
)";
  const Tensor all = Floats({1, 2, 3, 4, 5, 6});
  const auto run = [&](int64_t first_tested, std::optional<double> epsilon) {
    Catalog data;
    EXPECT_TRUE(data.AddRows("train", {{"x", all.Rows(0, 4)}}, "iid:2").ok());
    EXPECT_TRUE(data.AddRows("test", {{"x", all.Rows(first_tested, 6)}}).ok());
    const JobEvents quiet{.notice = [](const std::string&) {}};
    return Session::Simulate(SpecOf(kBoth, {.epsilon = epsilon}), data, 1, quiet).value()->Step();
  };
  EXPECT_TRUE(run(4, 9).value().privacy.has_value());
  const RoundResult shared = run(3, std::nullopt).value();
  EXPECT_FALSE(shared.privacy.has_value());
  EXPECT_THAT(shared.released_without_noise, StartsWith("p.py:6:"));
  EXPECT_THAT(run(3, 9).status().message(), HasSubstr("test has some of the rows of train"));
}

TEST(TypedValues, RefuseAPartThatTheyLack) {
  const TypedValue value = TypedValue::Record({{"loss", Tensor::Scalar(1.0F)}});
  EXPECT_THAT([&] { value["lost"]; }, testing::ThrowsMessage<Error>(HasSubstr("loss")));
  EXPECT_THROW(value.tensor(), Error);
  EXPECT_THROW(value["loss"].Items(), Error);
}

TEST(ResultLines, OneOfTheFirstReleaseIsReadBackWhole) {
  const std::string line =
      R"({"round": 3, "seconds": 0.001250, "clients": 2, "sites": ["a"], "absent": ["b"], )"
      R"("metrics": "NaN", "bytes": {"to_clients": 8, "from_clients": 4, "relayed": 6}})";
  const ir::Type type = ir::Type::Placed(ir::Type::Scalar(DType::kFloat32), ir::Placement::kServer);
  EXPECT_EQ(ToLine(StepFromLine(line, type).value()), line);
  EXPECT_EQ(StepFromLine("{}", type).status().code(), kRefused);
}

}  // namespace
}  // namespace tributary
