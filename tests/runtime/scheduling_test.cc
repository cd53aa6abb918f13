#include <map>

#include "absl/strings/str_cat.h"
#include "compiler/compile.h"
#include "executors/local/local_executor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/schedule/cohort.h"
#include "runtime/schedule/fleet.h"
#include "runtime/session.h"
#include "tensor/core_ops.h"

namespace tributary {
namespace {

using testing::ElementsAre;

std::vector<int64_t> Sizes(const std::vector<ClientRange>& slices) {
  std::vector<int64_t> sizes;
  int64_t next = 0;
  for (const ClientRange& slice : slices) {
    EXPECT_EQ(slice.begin, std::exchange(next, slice.end));
    sizes.push_back(slice.end - slice.begin);
  }
  return sizes;
}

TEST(Cohort, SlicesAreContiguousAndLargerFirst) {
  EXPECT_THAT(Sizes(SliceCohort(10, 4)), ElementsAre(3, 3, 2, 2));
  EXPECT_THAT(Sizes(SliceCohort(2, 5)), ElementsAre(1, 1));
  EXPECT_THAT(Sizes(SliceCohort(0, 3)), ElementsAre(0));
  EXPECT_THAT(Sizes(CutAtSites(SliceCohort(10, 2), [](int64_t client) { return client / 4; })),
              ElementsAre(4, 1, 3, 2));
}

TEST(Cohort, WorkersGetSlicesInProportionToTheirThreads) {
  using testing::ElementsAre;
  const auto divide = [](int64_t cohort, const std::vector<int>& threads) {
    std::vector<int64_t> clients;
    for (const auto [begin, end] : SliceCohort(cohort, 32)) clients.push_back(end - begin);
    return DivideSlices(0, clients, threads);
  };
  // The first half has 52 clients, which is close enough to end at a round index.
  EXPECT_THAT(divide(100, {1, 1}), ElementsAre(16, 16));
  // The first 16 slices have two clients each, and the others one.
  EXPECT_THAT(divide(48, {1, 1}), ElementsAre(12, 20));
  EXPECT_THAT(divide(64, {1, 3}), ElementsAre(8, 24));
  EXPECT_THAT(divide(2, {1, 1, 1}), ElementsAre(1, 1, 0));
  EXPECT_THAT(divide(0, {1, 1}), ElementsAre(1, 0));
}

TEST(Cohort, EverySampleIsAsLikelyAsAnother) {
  std::map<std::vector<int64_t>, int> counts;
  for (int round = 0; round < 10'000; ++round) ++counts[SampleCohort(5, 2, 1, round)];
  ASSERT_EQ(counts.size(), 10);
  // Five standard deviations.
  for (const auto& [cohort, count] : counts) EXPECT_NEAR(count, 1000, 150);
}

// What an executor is asked for, and when it is lost.
struct Script {
  int losses = 0;
  int unmerged = 0;
  int most_unmerged = 0;
};

class ScriptedExecutor final : public Executor {
 public:
  ScriptedExecutor(const JobSetup& setup, ThreadPool& pool, Script& script)
      : real_(setup, {}, pool), script_(script) {}

  absl::StatusOr<Holdings> Open() override { return real_.Open(); }
  int threads() const override { return real_.threads(); }
  void End(int64_t invocation) override { real_.End(invocation); }

  FuturePtr<RangeResult> Start(RangeRequest request) override {
    script_.most_unmerged = std::max(script_.most_unmerged, ++script_.unmerged);
    const SubroundRequest& first = request.subrounds[0];
    const bool is_lost = first.stage.index == 1 && first.slice == 3 && script_.losses-- > 0;
    return std::make_unique<Scripted>(real_.Start(std::move(request)), script_, is_lost);
  }
  FuturePtr<SubroundResult> Start(UpdateRequest request) override {
    return real_.Start(std::move(request));
  }
  FuturePtr<SubroundResult> Start(PartyRequest request) override {
    return real_.Start(std::move(request));
  }
  FuturePtr<SumReply> Start(BeginSumRequest request) override {
    return real_.Start(std::move(request));
  }
  FuturePtr<SumReply> Start(ContinueSumRequest request) override {
    return real_.Start(std::move(request));
  }
  std::unique_ptr<AnyFuture> Start(DealRequest request) override {
    return real_.Start(std::move(request));
  }

 private:
  struct Scripted final : Future<RangeResult> {
    Scripted(FuturePtr<RangeResult> started, Script& of, bool lost)
        : real(std::move(started)), script(of), is_lost(lost) {}
    ~Scripted() override { --script.unmerged; }

    bool IsComputed() const override { return real->IsComputed(); }
    std::optional<absl::StatusOr<RangeResult>> Receive(absl::Duration limit) override {
      if (is_lost) return absl::UnavailableError("lost");
      const std::optional<absl::Status> status = real->Await(limit);
      if (!status) return std::nullopt;
      if (!status->ok()) return *status;
      return real->Take();
    }

    FuturePtr<RangeResult> real;
    Script& script;
    bool is_lost;
  };

  LocalExecutor real_;
  Script& script_;
};

class ScriptedFleet final : public Fleet {
 public:
  ScriptedFleet(ThreadPool& pool, Script& script) : pool_(pool), script_(script) {}

  Presence Current(const JobSetup& setup) override {
    while (members_.size() < 3) {
      auto member = std::make_shared<FleetMember>();
      member->executor = std::make_unique<ScriptedExecutor>(setup, pool_, script_);
      members_.push_back(member);
    }
    return {members_};
  }
  bool can_grow() const override { return false; }

 private:
  ThreadPool& pool_;
  Script& script_;
  FleetMembers members_;
};

// The second stage needs values that the first left behind, and its merge does not commute.
constexpr const char* kOrdered = R"(import tributary as tb
@tb.computation
def main(x: tb.Clients[int]):
    doubled = tb.federated_map(lambda v: 2 * v, x)
    top = tb.federated_broadcast(tb.federated_max(doubled))
    gaps = tb.federated_map(lambda t, v: tb.reshape(t - v, (1,)), top, doubled)
    join = lambda a, b: tb.concat([a, b])
    return tb.federated_aggregate(gaps, tb.zeros(0, dtype=tb.int64), join, join, lambda all_: all_)
)";

class Scheduler : public testing::Test {
 protected:
  absl::Status RunStage() {
    JobSpec spec{.executable = Executable::Create(Compile(kOrdered, "p.py").value()).value(),
                 .options = {.subrounds = 100}};
    spec.arguments["x"] = Arange(500);
    for (int i = 0; i < 500; ++i) {
      absl::StrAppend(&expected, i == 0 ? "[" : ", ", 2 * (499 - i), i == 499 ? "]" : "");
    }
    const JobEvents events{.result =
                               [this](const std::string& line) {
                                 result = line;
                                 return absl::OkStatus();
                               },
                           .notice = [](const std::string&) {}};
    return Session::Create(spec, std::make_unique<ScriptedFleet>(pool, script), events)
        .value()
        ->Run();
  }

  Script script;
  ThreadPool pool{2};
  std::string expected;
  std::string result;
};

TEST_F(Scheduler, MergesInOrderAndHoldsFewPartials) {
  ASSERT_EQ(RunStage(), absl::OkStatus());
  EXPECT_EQ(result, expected);
  EXPECT_THAT(script.most_unmerged, testing::AllOf(testing::Ge(6), testing::Le(18)));
}

TEST_F(Scheduler, ALostSubroundCountsOnce) {
  script.losses = 2;
  ASSERT_EQ(RunStage(), absl::OkStatus());
  EXPECT_EQ(result, expected);
}

TEST_F(Scheduler, RetriesAreBounded) {
  script.losses = 3;
  EXPECT_THAT(RunStage().message(), testing::HasSubstr("gave up after 3 attempts"));
  EXPECT_EQ(result, "");
}

}  // namespace
}  // namespace tributary
