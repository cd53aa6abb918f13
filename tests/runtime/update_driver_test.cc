#include "runtime/schedule/update_driver.h"

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/status_macros.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/runtime/fake_workers.h"

namespace tributary {
namespace {

using absl::Seconds;
using testing::ElementsAre;
using testing::HasSubstr;

// Each site has one client.
class Sites : public FakeCall {
 public:
  Sites(int64_t buffer, const std::vector<double>& seconds) {
    options.buffer = buffer;
    quorum.sites = std::ssize(seconds);
    for (const double each : seconds) {
      sites.push_back(&AddSite(std::string(1, static_cast<char>('a' + sites.size()))));
      sites.back()->latency = Seconds(each);
    }
  }

  // Returns each update's site, and the round in which it began.
  absl::StatusOr<std::string> Fill(int64_t round) {
    const auto request = [](const Slice& slice) { return MakeSubround(0, slice); };
    TRIB_ASSIGN_OR_RETURN(const std::vector<UpdateDriver::Update> updates,
                          driver_.Fill(round, dispatcher().workers(), cancelled, request));
    std::string text;
    for (const UpdateDriver::Update& each : updates)
      absl::StrAppend(&text, each.site->name, each.round);
    return text;
  }

  std::vector<FakeWorker*> sites;
  std::vector<std::string> too_stale;

 private:
  UpdateDriver driver_{
      {.next_invocation = [last = 0]() mutable { return ++last; },
       .keep =
           [](const FleetMember* site) {
             return std::shared_ptr<const FleetMember>(site, [](const FleetMember*) {});
           },
       .too_stale = [this](const Participant& each) { too_stale.push_back(each.holder->name); }}};
};

TEST(UpdateDriver, AClientInTheBufferWaitsForTheStep) {
  Sites call(2, {1, 3.5, 9});
  EXPECT_EQ(call.Fill(1).value(), "a1b1");
  EXPECT_EQ(call.sites[0]->requests, 1);
  EXPECT_EQ(call.Fill(2).value(), "a2b2");
  EXPECT_EQ(call.Fill(3).value(), "a3c1");
  EXPECT_NEAR(absl::ToDoubleSeconds(call.clock.elapsed()), 9, 0.01);
}

TEST(UpdateDriver, APlaceGoesToAnIdleClient) {
  Sites call(3, {1, 1, 1});
  call.options.concurrency = 1;
  EXPECT_EQ(call.Fill(1).value().size(), 6);
  EXPECT_NEAR(absl::ToDoubleSeconds(call.clock.elapsed()), 3, 0.01);
}

TEST(UpdateDriver, ASiteThatHangsDoesNotGatherAllPlaces) {
  Sites call(1, {1, 1});
  call.AddSite("hung", 20).latency = absl::InfiniteDuration();
  call.options.concurrency = 4;
  call.options.round_timeout = call.options.wait = Seconds(10);
  call.quorum.sites = 3;
  for (int round = 1; round <= 30; ++round) ASSERT_TRUE(call.Fill(round).ok()) << round;
}

TEST(UpdateDriver, AnUpdatePastTheLimitIsDropped) {
  Sites call(1, {1, 2.5});
  call.options.max_staleness = 1;
  for (int round = 1; round <= 3; ++round)
    EXPECT_EQ(call.Fill(round).value(), absl::StrCat("a", round));
  EXPECT_THAT(call.too_stale, ElementsAre("b"));
}

TEST(UpdateDriver, WhatHasArrivedOutlastsTheLossOfANeededSite) {
  Sites call(2, {1, 2});
  call.sites[1]->fails_from = 0;
  EXPECT_TRUE(absl::IsUnavailable(call.Fill(1).status()));
  call.sites[1]->fails_from = INT32_MAX;
  EXPECT_EQ(call.Fill(1).value(), "a1b1");
  EXPECT_EQ(call.sites[0]->requests, 1);
}

TEST(UpdateDriver, AQuorumDoesWithoutASiteThatRefusesOrIsLate) {
  Sites call(2, {1, 1000, 8, 9});
  call.quorum.sites = 2;
  call.options.round_timeout = Seconds(10);
  call.sites[0]->fails_from = 0;
  call.sites[0]->failure = Refused("no");
  EXPECT_EQ(call.Fill(1).value(), "c1d1");
  EXPECT_THAT(call.dropped, ElementsAre("a"));
  EXPECT_EQ(call.Fill(2).value(), "c2d2");
  EXPECT_THAT(call.dropped, ElementsAre("a", "b"));
}

TEST(UpdateDriver, ItSaysWhomItWaitsForAndGivesUp) {
  Sites call(2, {1, 1e6});
  call.options.round_timeout = Seconds(10);
  call.options.wait = Seconds(100);
  EXPECT_THAT(call.Fill(1).status().message(),
              HasSubstr("gave up after 1m40s of waiting for site b"));
  EXPECT_THAT(call.notices, ElementsAre("still waiting for site b after 1m"));
}

}  // namespace
}  // namespace tributary
