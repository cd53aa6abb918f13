#include "site/site_guard.h"

#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/unique_id.h"
#include "compiler/compile.h"
#include "executors/local/failure_outline.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kTotalAge = R"(import tributary as tb
from tributary import Clients, int64
@tb.computation
def main(heart: Clients[{"age": int64[None]}]):
    return tb.federated_sum(tb.federated_map(lambda rows: tb.sum(rows["age"]), heart))
)";
constexpr const char* kJob = "0123456789abcdef";

// Matches a refusal under the policy's rule of that name.
MATCHER_P(IsRefusedBy, rule, "") {
  return arg.code() == kRefused &&
         arg.message().starts_with(absl::StrCat("refused by the site's policy (", rule, "): "));
}

// A site whose ward "east" has one row, and whose ward "west" has three.
class Guard : public testing::Test {
 protected:
  Guard() {
    fs::create_directories(root);
    std::ofstream(root / "heart.csv") << "ward,age\neast,40\nwest,50\nwest,60\nwest,70\n";
  }
  ~Guard() override {
    Stop();
    fs::remove_all(root);
  }

  // Writes a policy that approves every program and has these further rules.
  void Allow(const std::string& rules = "") const {
    std::ofstream(root / "policy.toml") << "approved = \"*\"\n" << rules;
  }
  void ApproveNothing() const { std::ofstream(root / "policy.toml") << "approved = []\n"; }

  void Stop() {
    guard.reset();
    executor.reset();
    folder.reset();
  }

  // Starts the site, or restarts it on the same folder, and opens the job.
  absl::Status Open() {
    Stop();
    folder = SiteFolder::Open(root / "state").value();
    const Catalog catalog =
        Catalog::FromFlags({"heart=" + (root / "heart.csv").string()}, "column:ward").value();
    guard.emplace(*folder, kJob, "analyst", "digest");
    TRIB_RETURN_IF_ERROR(guard->Admit(PolicySource{root / "policy.toml"}, catalog.names(), setup));
    executor.emplace(setup, catalog, pool, guard->record());
    TRIB_ASSIGN_OR_RETURN(holdings, guard->Disclose(*executor, std::nullopt));
    return absl::OkStatus();
  }

  SubroundRequest SubroundOf(const std::vector<std::string>& names) const {
    SubroundRequest request{.stage = {.invocation = invocation, .is_at_site = true}};
    for (const std::string& name : names)
      request.clients.push_back({std::ssize(request.clients), name});
    return request;
  }
  absl::Status Check(const std::vector<std::string>& names) const {
    SubroundRequest request = SubroundOf(names);
    return guard->Check(request);
  }

  // Releases a result of both clients as if it had that size.
  absl::Status Release(int64_t bytes) const {
    const ir::Type partial = setup.executable->Find("main")->source.stages()[0].partial.type();
    return guard->Release(invocation, 0, 2, bytes, {PlaceholderValue(partial.member())});
  }

  std::string AuditLog() const { return ReadFile(root / "state" / "audit.jsonl").value(); }

  const fs::path root = fs::path(testing::TempDir()) / NewUniqueId();
  const Invocation invocation{.id = 1, .entry = "main"};
  JobSetup setup{.executable = Executable::Create(Compile(kTotalAge, "p.py").value()).value(),
                 .datasets = {0},
                 .wants_fingerprints = true};
  ThreadPool pool{1};
  std::unique_ptr<SiteFolder> folder;
  std::optional<LocalExecutor> executor;
  std::optional<SiteGuard> guard;
  Holdings holdings;
};

TEST_F(Guard, RefusesAProgramThatIsNotApprovedAndAuditsThat) {
  ApproveNothing();
  EXPECT_THAT(Open(), IsRefusedBy("approved"));
  EXPECT_THAT(AuditLog(),
              testing::EndsWith(R"(Z", "event": "refused", "job": "0123456789abcdef", )"
                                R"("analyst": "analyst", "digest": "digest", "rule": "approved"})"
                                "\n"));
}

TEST_F(Guard, RefusesOptionsThatWouldReleaseMore) {
  Allow();
  setup.context.check_numerics = true;
  EXPECT_THAT(Open(), IsRefusedBy("approved"));
}

TEST_F(Guard, RefusesAPlainSumWhereOnlyNoiseOrGroupsMayLeave) {
  Allow("epsilon = 1.0");
  EXPECT_THAT(Open(), IsRefusedBy("epsilon"));
  Allow("min_group = 5");
  EXPECT_THAT(Open(), IsRefusedBy("min_group"));
}

TEST_F(Guard, AChangeOfThePolicyReachesARunningJob) {
  Allow();
  ASSERT_EQ(Open(), absl::OkStatus());
  EXPECT_EQ(guard->Reconsider(setup), absl::OkStatus());
  ApproveNothing();
  EXPECT_THAT(guard->Reconsider(setup), IsRefusedBy("approved"));
}

TEST_F(Guard, AnApprovalIsForOneAnalystAndOneProgram) {
  ApproveNothing();
  ASSERT_THAT(Open(), IsRefusedBy("approved"));
  ASSERT_EQ(folder->approvals().Approve({kJob, "another", "digest"}), absl::OkStatus());
  ASSERT_EQ(folder->approvals().Approve({kJob, "analyst", "another"}), absl::OkStatus());
  ASSERT_THAT(Open(), IsRefusedBy("approved"));
  ASSERT_EQ(folder->approvals().Approve({kJob, "analyst", "digest"}), absl::OkStatus());
  EXPECT_EQ(Open(), absl::OkStatus());
}

TEST_F(Guard, NothingLeavesOfAStageThatWasRunningWhenTheJobWasRejected) {
  Allow();
  ASSERT_EQ(Open(), absl::OkStatus());
  const JobOffer offer{kJob, "analyst", "digest"};
  ASSERT_EQ(folder->approvals().Receive(offer, "program"), absl::OkStatus());
  ASSERT_EQ(Release(8), absl::OkStatus());
  ASSERT_EQ(folder->approvals().Reject(offer), absl::OkStatus());
  EXPECT_THAT(Release(8), IsRefusedBy("approved"));
}

TEST_F(Guard, TheServerKnowsClientsOnlyByNumber) {
  Allow();
  ASSERT_EQ(Open(), absl::OkStatus());
  EXPECT_THAT(holdings[0].clients, ElementsAre("0", "1"));
  EXPECT_EQ(holdings[0].fingerprint, "");
  SubroundRequest request = SubroundOf({"1"});
  ASSERT_EQ(guard->Check(request), absl::OkStatus());
  EXPECT_EQ(request.clients[0].name, "west");
  EXPECT_THAT(Check({"west"}), IsRefusedBy("min_rows"));
  EXPECT_THAT(Check({"2"}), IsRefusedBy("min_rows"));
}

TEST_F(Guard, MinRowsHoldsForTheDatasetAndForEachSubround) {
  Allow("min_rows = 5");
  EXPECT_THAT(Open(), IsRefusedBy("min_rows"));
  Allow("min_rows = 2");
  ASSERT_EQ(Open(), absl::OkStatus());
  EXPECT_EQ(Check({"0", "1"}), absl::OkStatus());
  EXPECT_THAT(Check({"0"}), IsRefusedBy("min_rows"));
  EXPECT_THAT(Check({"0", "0"}), IsRefusedBy("min_rows"));
}

TEST_F(Guard, TheServerCannotSupplyValuesInPlaceOfTheData) {
  Allow();
  ASSERT_EQ(Open(), absl::OkStatus());
  SubroundRequest request = SubroundOf({"1"});
  request.supplied[0] = {Value()};
  EXPECT_THAT(guard->Check(request), IsRefusedBy("approved"));
}

TEST_F(Guard, ReleasedBytesAddUpOverARestart) {
  Allow("max_released = 100");
  ASSERT_EQ(Open(), absl::OkStatus());
  ASSERT_EQ(Release(60), absl::OkStatus());
  EXPECT_THAT(AuditLog(), HasSubstr(R"("entry_point": "main", "round": 0, "stage": 1, )"
                                    R"("clients": 2, "bytes": 60, "values": [)"));
  ASSERT_EQ(Open(), absl::OkStatus());
  EXPECT_THAT(Release(41), IsRefusedBy("max_released"));
  EXPECT_EQ(Release(40), absl::OkStatus());
}

TEST_F(Guard, AJobDoesNotGoOnWithOtherData) {
  Allow();
  ASSERT_EQ(Open(), absl::OkStatus());
  std::ofstream(root / "heart.csv", std::ios::app) << "east,80\n";
  EXPECT_EQ(Open(), Refused("its data is not what the job started on"));
}

TEST_F(Guard, AStageIsUnmaskedForOneSetOfSurvivorsOnly) {
  Allow();
  ASSERT_EQ(Open(), absl::OkStatus());
  const auto unmask = [this](const std::string& survivors) {
    return Catch(kRefused, [&] { guard->RulesFor(invocation, 0).before_unmasking(survivors); });
  };
  ASSERT_EQ(unmask("some"), absl::OkStatus());
  ASSERT_EQ(Open(), absl::OkStatus());
  EXPECT_EQ(unmask("some"), absl::OkStatus());
  EXPECT_THAT(unmask("others").message(), HasSubstr("for other clients already"));
}

TEST_F(Guard, AFailureLeavesWithoutItsDetails) {
  Allow();
  ASSERT_EQ(Open(), absl::OkStatus());
  const absl::Status sent = guard->Report(WithOutline(Error("index", "the age 70 is too large")));
  EXPECT_THAT(sent.message(), testing::AllOf(HasSubstr("error[index]"), Not(HasSubstr("70"))));
  EXPECT_THAT(AuditLog(), HasSubstr(R"("event": "failed")"));
}

}  // namespace
}  // namespace tributary
