#include "runtime/schedule/membership.h"

#include <map>
#include <memory>
#include <optional>

#include "base/error.h"
#include "compiler/compile.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/runtime/fake_workers.h"

namespace tributary {
namespace {

using absl::Seconds;
using testing::Contains;
using testing::ElementsAre;

constexpr const char* kTotalAge = R"(import tributary as tb
from tributary import Clients, int64
@tb.computation
def main(heart: Clients[{"age": int64[None]}]):
    return tb.federated_sum(tb.federated_map(lambda rows: tb.sum(rows["age"]), heart))
)";

class FakeFleet final : public Fleet {
 public:
  Presence Current(const JobSetup& /*setup*/) override {
    Presence presence{.other_sites = unapproved, .unapproved = unapproved};
    for (const auto& [name, member] : connected) presence.members.push_back(member);
    return presence;
  }
  bool can_grow() const override { return true; }

  std::map<std::string, std::shared_ptr<const FleetMember>> connected;
  std::vector<std::string> unapproved;
};

Holdings OneClient(const std::string& fingerprint = "") {
  return {{0, Holding{.clients = {"only"}, .fingerprint = fingerprint}}};
}

class Members : public testing::Test {
 protected:
  void Dial(const std::string& name, absl::StatusOr<Holdings> holdings = OneClient(),
            bool is_site = true) {
    fleet.connected[name] =
        std::make_shared<FleetMember>(FleetMember{.name = name,
                                                  .is_site = is_site,
                                                  .since = clock.TimeNow(),
                                                  .holdings = std::move(holdings)});
  }

  absl::Status Await(const Membership::Needs& needs = {}) {
    notices.clear();
    const absl::Time start = clock.TimeNow();
    const absl::Status status = membership.Await(never, never, needs);
    waited = absl::ToDoubleSeconds(clock.TimeNow() - start);
    return status;
  }

  std::map<std::string, int64_t> PlacesBySite() const {
    std::map<std::string, int64_t> places;
    for (const Participant& each : membership.roster().ClientsOf(Program::kMain))
      places[each.holder->name] = each.client.place;
    return places;
  }

  JobSpec spec{.executable = Executable::Create(Compile(kTotalAge, "p.py").value()).value()};
  const Arguments arguments = BindArguments(spec).value();
  const JobSetup setup{.executable = spec.executable, .datasets = {0}};
  std::vector<std::string> notices;
  const JobEvents events{.notice = [this](const std::string& line) { notices.push_back(line); }};
  const std::atomic<bool> never = false;
  FakeClock clock;
  FakeFleet fleet;
  Membership membership{spec, arguments, setup, fleet, events, clock};
  double waited = 0;  // The seconds that the last Await took.
};

TEST_F(Members, AJobStartsOnceNoMoreSitesAreDialling) {
  clock.At(Seconds(10), [this] { Dial("b"); });
  clock.At(Seconds(11), [this] { Dial("a"); });
  ASSERT_EQ(Await(), absl::OkStatus());
  EXPECT_NEAR(waited, 13, 0.2);
  EXPECT_THAT(notices, ElementsAre("waiting for a worker that holds the dataset heart",
                                   "running on sites a, b"));
  // The places follow the names, and not the order of dialling.
  EXPECT_THAT(PlacesBySite(), ElementsAre(testing::Pair("a", 0), testing::Pair("b", 1)));
}

TEST_F(Members, AJobWaitsForAStewardEvenWhileTheSiteRestarts) {
  Dial("a");
  fleet.unapproved = {"b"};
  clock.At(Seconds(100), [this] { fleet.unapproved.clear(); });
  clock.At(Seconds(200), [this] { Dial("b"); });
  ASSERT_EQ(Await(), absl::OkStatus());
  EXPECT_THAT(notices, ElementsAre("waiting for the approval of site b", "running on sites a, b"));
}

TEST_F(Members, AQuorumWaitsForAStewardOnlyIfItHasTo) {
  spec.options.min_sites = 2;
  Dial("a");
  Dial("d", Refused("rejected"));
  fleet.unapproved = {"b", "c"};
  clock.At(Seconds(100), [this] {
    fleet.unapproved = {"c"};
    Dial("b");
  });
  ASSERT_EQ(Await(), absl::OkStatus());
  EXPECT_THAT(
      notices,
      ElementsAre("leaving out worker d: rejected",
                  "waiting for the approval of site b, c; the job needs 2 sites, with 1 so far",
                  "running on sites a, b", "starting without the approval of site c"));
  EXPECT_THAT(membership.MissingSites(), ElementsAre("c", "d"));
}

TEST_F(Members, TheWaitForAStewardHasTheJobsLimit) {
  spec.options.wait = Seconds(30);
  fleet.unapproved = {"a"};
  EXPECT_EQ(Await(), Failed("gave up after 30s of waiting for the approval of site a"));
}

TEST_F(Members, WithoutAnyWorkerItFailsAfterAMinute) {
  EXPECT_EQ(Await(),
            Failed("gave up after 1m of waiting for a worker that holds the dataset heart"));
  EXPECT_NEAR(waited, 60, 0.2);
}

TEST_F(Members, ADatasetThatTheWorkersLackIsRefusedSooner) {
  Dial("a", Holdings());
  EXPECT_EQ(Await(),
            Refused("gave up after 15s of waiting for a worker that holds the dataset heart"));
}

TEST_F(Members, AQuorumIsWaitedForBeyondThatMinute) {
  spec.options.min_sites = 2;
  Dial("a");
  clock.At(Seconds(100), [this] { Dial("b"); });
  ASSERT_EQ(Await(), absl::OkStatus());
  EXPECT_NEAR(waited, 100, 0.2);
  EXPECT_THAT(notices, Contains("waiting for 2 sites, with 1 so far"));
}

TEST_F(Members, ARefusalEndsAJobWithoutAQuorum) {
  Dial("a");
  Dial("b", Refused("not approved"));
  EXPECT_EQ(Await(), Refused("not approved"));
}

TEST_F(Members, AQuorumLeavesOutASiteThatRefuses) {
  spec.options.min_sites = 1;
  Dial("a");
  Dial("b", Refused("not approved"));
  ASSERT_EQ(Await(), absl::OkStatus());
  EXPECT_THAT(notices, ElementsAre("leaving out worker b: not approved", "running on sites a"));
  EXPECT_THAT(membership.MissingSites(), ElementsAre("b"));
}

TEST_F(Members, APoolMustHoldTheSameData) {
  Dial("a", OneClient("one"), false);
  Dial("b", OneClient("another"), false);
  EXPECT_EQ(Await(), Refused("pool workers a and b do not hold the same data"));
}

TEST_F(Members, WithoutAQuorumALostSiteIsWaitedFor) {
  Dial("a");
  Dial("b");
  ASSERT_EQ(Await(), absl::OkStatus());
  fleet.connected.erase("b");
  clock.At(clock.elapsed() + Seconds(300), [this] { Dial("b"); });
  ASSERT_EQ(Await(), absl::OkStatus());
  EXPECT_NEAR(waited, 300, 0.2);
  EXPECT_THAT(notices, ElementsAre("waiting for site b"));
}

TEST_F(Members, AQuorumGoesOnAtOnceAndClientsKeepTheirPlaces) {
  spec.options.min_sites = 1;
  Dial("a");
  Dial("b");
  ASSERT_EQ(Await(), absl::OkStatus());
  fleet.connected.erase("a");
  ASSERT_EQ(Await(), absl::OkStatus());
  EXPECT_EQ(waited, 0);
  EXPECT_THAT(notices, ElementsAre("going on without site a"));
  EXPECT_THAT(PlacesBySite(), ElementsAre(testing::Pair("b", 1)));
  Dial("a");
  ASSERT_EQ(Await(), absl::OkStatus());
  EXPECT_THAT(notices, ElementsAre("site a is back"));
}

TEST_F(Members, AResumedJobGivesItsSitesTimeToDialAgain) {
  spec.options.min_sites = 1;
  membership.Restore({.sites = {{"a", true}, {"b", true}}});
  Dial("a");
  ASSERT_EQ(Await(), absl::OkStatus());
  EXPECT_NEAR(waited, 30, 0.2);
  EXPECT_THAT(notices,
              ElementsAre("giving site b up to 30s to dial again", "going on without site b"));
}

TEST_F(Members, NoQuorumDoesWithoutASiteThatASumWasUnmaskedWith) {
  spec.options.min_sites = 1;
  spec.options.wait = Seconds(5);
  Dial("a");
  Dial("b");
  ASSERT_EQ(Await(), absl::OkStatus());
  fleet.connected.erase("b");
  EXPECT_EQ(Await({.sites = {"a", "b"}}),
            Failed("gave up after 5s of waiting for site b, since a secure sum has been unmasked "
                   "with it"));
}

}  // namespace
}  // namespace tributary
