#include "runtime/schedule/dispatcher.h"

#include <numeric>
#include <vector>

#include "base/error.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/runtime/fake_workers.h"

namespace tributary {
namespace {

using absl::Seconds;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

constexpr absl::Duration kNever = absl::InfiniteDuration();

class Dispatching : public testing::Test, public FakeCall {
 protected:
  absl::Status RunStage(int stage = 0) {
    dispatcher().BeginStage(stage);
    return RunSubrounds();
  }

  double seconds() const { return absl::ToDoubleSeconds(clock.elapsed()); }
};

TEST_F(Dispatching, APoolSharesTheSlicesAndTheyAreMergedInOrder) {
  FakeWorker& slow = AddToPool("slow");
  const FakeWorker& fast = AddToPool("fast");
  slow.latency = Seconds(10);
  AddClients(10);
  ASSERT_EQ(RunStage(), absl::OkStatus());
  EXPECT_THAT(merged, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
  EXPECT_EQ(slow.requests + fast.requests, 10);
  EXPECT_EQ(slow.most_unconsumed, 3);
  EXPECT_EQ(fast.most_unconsumed, 3);
  EndCall();
  EXPECT_EQ(slow.ends, 1);
  EXPECT_EQ(fast.ends, 1);
}

TEST_F(Dispatching, ASliceThatMovesRepeatsOnlyTheStagesThatLeftValues) {
  const FakeWorker& a = AddToPool("a");
  FakeWorker& b = AddToPool("b");
  b.fails_from = 2;
  AddClients(2);
  plan.keeps_values = {true, false, false};
  for (int stage = 0; stage < 3; ++stage) ASSERT_EQ(RunStage(stage), absl::OkStatus());
  EXPECT_THAT(merged, ElementsAre(0, 1));
  EXPECT_THAT(a.subrounds, ElementsAre(Pair(0, 0), Pair(1, 0), Pair(2, 0), Pair(0, 1), Pair(2, 1)));
  EXPECT_TRUE(b.is_suspect);
  EXPECT_THAT(notices, ElementsAre("lost; moving its subrounds to other workers"));
}

TEST_F(Dispatching, ASliceThatBringsDownThreeWorkersDoesNotReachAFourth) {
  for (const char* const name : {"a", "b", "c"}) AddToPool(name).fails_from = 0;
  const FakeWorker& fourth = AddToPool("d");
  AddClients(1);
  EXPECT_EQ(RunStage(), Failed("lost, and gave up after 3 attempts at one subround"));
  EXPECT_EQ(fourth.requests, 0);
}

TEST_F(Dispatching, TheCallStartsAgainIfThePoolIsLost) {
  AddToPool("a").fails_from = 0;
  AddClients(1);
  EXPECT_EQ(RunStage(), absl::UnavailableError("lost"));
}

TEST_F(Dispatching, TheCallStartsAgainIfSlicesMayNotMove) {
  AddToPool("a").fails_from = 0;
  const FakeWorker& b = AddToPool("b");
  AddClients(1);
  plan.moves_slices = false;
  EXPECT_EQ(RunStage(), absl::UnavailableError("lost"));
  EXPECT_EQ(b.requests, 0);
}

TEST_F(Dispatching, AFailureOfTheProgramIsNotRetriedAndTheFirstSliceNamesIt) {
  FakeWorker& a = AddToPool("a");
  FakeWorker& b = AddToPool("b");
  a.fails_from = b.fails_from = 0;
  a.failure = Failed("first");
  a.latency = Seconds(5);
  b.failure = Failed("second");
  AddClients(2);
  EXPECT_EQ(RunStage(), Failed("first"));
  EXPECT_EQ(a.requests + b.requests, 2);
}

TEST_F(Dispatching, ALateWorkersSlicesMoveAtTheTimeOut) {
  AddToPool("a").latency = kNever;
  AddToPool("b");
  AddClients(1);
  options.round_timeout = Seconds(5);
  ASSERT_EQ(RunStage(), absl::OkStatus());
  EXPECT_NEAR(seconds(), 6, 0.1);
  EXPECT_THAT(
      notices,
      testing::Contains("worker a is past round_timeout; moving its subrounds to other workers"));
}

TEST_F(Dispatching, TheOnlyWorkerIsWaitedForWithReminders) {
  AddToPool("a").latency = Seconds(12);
  AddClients(1);
  options.round_timeout = Seconds(5);
  ASSERT_EQ(RunStage(), absl::OkStatus());
  EXPECT_THAT(notices, ElementsAre("still waiting for worker a after 5s",
                                   "still waiting for worker a after 10s"));
}

TEST_F(Dispatching, ASiteThatTheQuorumNeedsIsGivenUpAfterTheWait) {
  AddSite("a").latency = kNever;
  AddSite("b");
  quorum.sites = 2;
  options.round_timeout = Seconds(5);
  options.wait = Seconds(15);
  EXPECT_EQ(RunStage(), Failed("gave up after 20s of waiting for site a"));
  EXPECT_THAT(dropped, IsEmpty());
}

TEST_F(Dispatching, ALostSiteDropsOutWithAllItsClients) {
  AddSite("a");
  AddSite("b", 2).fails_from = 0;
  AddSite("c");
  quorum.clients = 2;
  ASSERT_EQ(RunStage(), absl::OkStatus());
  EXPECT_THAT(merged, ElementsAre(0, 3));
  EXPECT_THAT(dropped, ElementsAre("b"));
  EXPECT_THAT(notices, ElementsAre("lost; going on without site b"));
  ASSERT_EQ(RunStage(1), absl::OkStatus());
  EXPECT_THAT(merged, ElementsAre(0, 3));
}

TEST_F(Dispatching, SitesMayRefuseUntilTheQuorumIsAtStake) {
  for (const std::string name : {"a", "b"}) {
    FakeWorker& site = AddSite(name);
    site.fails_from = 0;
    site.failure = Refused(name, " refuses");
  }
  AddSite("c");
  quorum.sites = 2;
  EXPECT_EQ(RunStage(), Refused("b refuses"));
  EXPECT_THAT(dropped, ElementsAre("a"));
}

TEST_F(Dispatching, ASiteThatIsPartlyMergedMakesTheCallStartAgainWithoutIt) {
  AddSite("a", 2).fails_from = 1;
  AddSite("b");
  quorum.clients = 1;
  EXPECT_EQ(RunStage(), absl::UnavailableError("lost"));
  EXPECT_THAT(dropped, ElementsAre("a"));
}

TEST_F(Dispatching, SoDoesOneThatWasInAnEarlierStage) {
  AddSite("a").fails_from = 1;
  AddSite("b");
  quorum.clients = 1;
  ASSERT_EQ(RunStage(0), absl::OkStatus());
  EXPECT_EQ(RunStage(1), absl::UnavailableError("lost"));
  EXPECT_THAT(dropped, ElementsAre("a"));
}

TEST_F(Dispatching, ALateSiteIsKeptUntilTheOthersMakeAQuorum) {
  AddSite("a").latency = kNever;
  AddSite("b").latency = Seconds(8);
  quorum.sites = 1;
  options.round_timeout = Seconds(5);
  ASSERT_EQ(RunStage(), absl::OkStatus());
  EXPECT_NEAR(seconds(), 8, 0.1);
  EXPECT_THAT(merged, ElementsAre(1));
}

TEST_F(Dispatching, AReplyOnItsWayIsLateOnlyIfItsWorkerIsSilent) {
  AddSite("busy").transfer = Seconds(30);
  FakeWorker& silent = AddSite("silent");
  silent.transfer = kNever;
  silent.is_silent = true;
  quorum.sites = 1;
  options.round_timeout = Seconds(5);
  ASSERT_EQ(RunStage(), absl::OkStatus());
  EXPECT_THAT(dropped, ElementsAre("silent"));
  EXPECT_NEAR(seconds(), 36, 0.1);
}

class Joining : public Dispatching {
 protected:
  Joining() { pace.joins_slices = true; }

  static std::vector<int> Below(int count) {
    std::vector<int> all(count);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
};

TEST_F(Joining, EqualWorkersGetOneRequestEach) {
  const FakeWorker& a = AddToPool("a");
  const FakeWorker& b = AddToPool("b");
  AddClients(32);
  ASSERT_EQ(RunStage(), absl::OkStatus());
  EXPECT_EQ(merged, Below(32));
  EXPECT_EQ(a.requests, 1);
  EXPECT_EQ(b.requests, 1);
  EXPECT_NEAR(seconds(), 16, 0.1);
}

TEST_F(Joining, AFastWorkerTakesOverFromASlowOneOnEitherSide) {
  FakeWorker& a = AddToPool("a");
  AddToPool("b");
  FakeWorker& c = AddToPool("c");
  a.latency = c.latency = Seconds(8);
  AddClients(48);
  ASSERT_EQ(RunStage(), absl::OkStatus());
  EXPECT_EQ(merged, Below(48));
  // The three finish 1.25 slices a second together, and a slow one alone would take 128 seconds.
  EXPECT_LT(seconds(), 48 / 1.25 + 8);
}

TEST_F(Joining, AWorkerThatJoinsThePoolMidwayGetsWork) {
  AddToPool("a");
  AddClients(32);
  clock.At(Seconds(2), [this] { AddToPool("b"); });
  ASSERT_EQ(RunStage(), absl::OkStatus());
  EXPECT_EQ(merged, Below(32));
  EXPECT_LT(seconds(), 19);
}

TEST_F(Joining, TheSlicesOfALostWorkerRepeatEarlierStagesElsewhere) {
  const FakeWorker& a = AddToPool("a");
  AddToPool("b").fails_from = 1;
  AddClients(4);
  plan.keeps_values = {true, false};
  for (int stage = 0; stage < 2; ++stage) ASSERT_EQ(RunStage(stage), absl::OkStatus());
  EXPECT_EQ(merged, Below(4));
  EXPECT_THAT(a.subrounds, ElementsAre(Pair(0, 0), Pair(0, 1), Pair(1, 0), Pair(1, 1), Pair(0, 2),
                                       Pair(0, 3), Pair(1, 2), Pair(1, 3)));
}

TEST_F(Joining, TheTimeOutIsForEachSubround) {
  AddToPool("a").latency = Seconds(4);
  AddToPool("b").latency = Seconds(4);
  AddClients(8);
  options.round_timeout = Seconds(5);
  ASSERT_EQ(RunStage(), absl::OkStatus());
  EXPECT_THAT(notices, IsEmpty());
}

TEST_F(Joining, ASiteCountsWithAllTheClientsOfItsRequest) {
  const FakeWorker& a = AddSite("a", 3);
  AddSite("b", 2).fails_from = 0;
  quorum.clients = 3;
  ASSERT_EQ(RunStage(), absl::OkStatus());
  EXPECT_EQ(merged, Below(3));
  EXPECT_EQ(a.requests, 1);
}

TEST_F(Dispatching, CancellingEndsAWait) {
  AddSite("a").latency = kNever;
  clock.At(Seconds(3), [this] { cancelled = true; });
  EXPECT_TRUE(absl::IsCancelled(RunStage()));
  EXPECT_NEAR(seconds(), 3, 0.1);
}

}  // namespace
}  // namespace tributary
