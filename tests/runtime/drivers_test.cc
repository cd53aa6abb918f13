#include <optional>
#include <vector>

#include "base/error.h"
#include "base/status_macros.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/schedule/joint_driver.h"
#include "runtime/schedule/secure_sum_driver.h"
#include "tests/runtime/fake_workers.h"

namespace tributary {
namespace {

using absl::Seconds;
using testing::ElementsAre;
using testing::HasSubstr;

// The requests that a site gets in a stage with a secure sum, in order.
enum SumRequest { kAdvertise, kShare, kReceive, kUpload, kConfirm, kUnmask };

// Site number i adds 10 to the i, and any two sites are a quorum.
class SumOfSites : public FakeCall {
 public:
  explicit SumOfSites(int count) {
    quorum.sites = 2;
    for (int64_t i = 0, word = 1; i < count; ++i, word *= 10) {
      sites.push_back(&AddSite("s" + std::to_string(i)));
      sites.back()->word = word;
    }
  }

  absl::StatusOr<int64_t> Total() {
    const SecureSumEvents events{
        .before_unmasking = [this] { requests_before_unmasking = sites[0]->requests; },
        .broken = [this] { is_broken = true; }};
    SecureSumDriver driver(dispatcher(), {.is_at_site = true}, events);
    TRIB_RETURN_IF_ERROR(driver.AgreeOnMasks());
    TRIB_RETURN_IF_ERROR(RunSubrounds());
    TRIB_RETURN_IF_ERROR(driver.CollectShares());
    uint64_t masked = 0;
    for (const int slice : merged) masked += sites[slice]->word;
    auto total = static_cast<int64_t>(masked);
    driver.collector().Unmask(0, {{&total, 1}});
    return total;
  }

  std::vector<FakeWorker*> sites;
  std::optional<int> requests_before_unmasking;
  bool is_broken = false;
};

TEST(SecureSumDriver, ASiteThatIsLostCountsIfItsSubroundWasMerged) {
  for (int request = kAdvertise; request <= kUnmask; ++request) {
    SumOfSites sum(5);
    sum.sites[1]->fails_from = sum.sites[3]->fails_from = request;
    EXPECT_EQ(sum.Total().value(), request > kUpload ? 11111 : 10101) << request;
    EXPECT_EQ(sum.requests_before_unmasking, kUnmask);
    EXPECT_FALSE(sum.is_broken);
  }
}

TEST(SecureSumDriver, TooManyLossesBreakTheSumBeforeAnyoneUnmasks) {
  for (int request = kAdvertise; request <= kConfirm; ++request) {
    SumOfSites sum(4);
    sum.sites[1]->fails_from = sum.sites[3]->fails_from = request;
    const absl::Status status = sum.Total().status();
    EXPECT_TRUE(absl::IsUnavailable(status));
    EXPECT_THAT(status.message(), HasSubstr("below its threshold of 3"));
    EXPECT_TRUE(sum.is_broken);
    EXPECT_EQ(sum.requests_before_unmasking, std::nullopt);
  }
}

TEST(SecureSumDriver, ARefusalThatBreaksTheSumIsItsResult) {
  SumOfSites sum(2);
  sum.quorum.sites = 1;
  sum.sites[1]->fails_from = kShare;
  sum.sites[1]->failure = Refused("too few sites");
  EXPECT_EQ(sum.Total().status(), Refused("too few sites"));
  EXPECT_FALSE(sum.is_broken);
}

TEST(SecureSumDriver, ASiteThatHangsIsLeftOutAtTheTimeOut) {
  SumOfSites sum(3);
  sum.sites[1]->latency = absl::InfiniteDuration();
  sum.options.round_timeout = Seconds(5);
  EXPECT_EQ(sum.Total().value(), 101);
  EXPECT_THAT(sum.notices, ElementsAre("worker s1 has not answered a secure sum in 5s; going on "
                                       "without site s1"));
  EXPECT_TRUE(sum.sites[1]->is_suspect);
}

class JointDriver : public testing::Test, public FakeCall {
 protected:
  absl::Status RunJointly() {
    const auto consume = [this](const Slice& slice, const SubroundResult& /*result*/) {
      merged.push_back(slice.index);
      return absl::OkStatus();
    };
    return RunJointStage(dispatcher(), MakeSubround, consume).status();
  }

  FakeWorker& a = AddSite("a");
  FakeWorker& b = AddSite("b");
  FakeWorker& dealer = AddDealer();
};

TEST_F(JointDriver, ASlowPartyThatAnswersPingsIsWaitedFor) {
  a.latency = Seconds(60);
  options.round_timeout = Seconds(4);
  ASSERT_EQ(RunJointly(), absl::OkStatus());
  EXPECT_THAT(merged, ElementsAre(0, 1));
  EXPECT_EQ(dealer.ends, 1);
}

TEST_F(JointDriver, TheSilentPartyIsNamedAndNotTheOneThatWaitsForIt) {
  a.latency = b.latency = absl::InfiniteDuration();
  b.is_silent = true;
  options.round_timeout = Seconds(4);
  EXPECT_EQ(RunJointly(), absl::UnavailableError("worker b is silent past round_timeout"));
  EXPECT_NEAR(absl::ToDoubleSeconds(clock.elapsed()), 4, 0.1);
}

TEST_F(JointDriver, ALostDealerEndsTheWaitForTheParties) {
  a.latency = b.latency = absl::InfiniteDuration();
  dealer.fails_from = 0;
  EXPECT_EQ(RunJointly(), absl::UnavailableError("lost"));
  EXPECT_TRUE(dealer.is_suspect);
  EXPECT_THAT(merged, testing::IsEmpty());
}

}  // namespace
}  // namespace tributary
