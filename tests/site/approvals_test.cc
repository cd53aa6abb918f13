#include "site/approvals.h"

#include <filesystem>
#include <memory>

#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "gtest/gtest.h"

namespace tributary {
namespace {

class Offers : public testing::Test {
 protected:
  static JobOffer Numbered(int number) {
    return {absl::StrCat("job", number), "analyst", absl::StrCat("digest", number)};
  }

  const TemporaryFolder folder = TemporaryFolder::Create().value();
  const std::unique_ptr<Approvals> approvals = Approvals::Open(folder.path()).value();
};

TEST_F(Offers, AServerCannotChangeAJobBetweenItsShowingAndItsApproval) {
  ASSERT_EQ(approvals->Receive({"job", "ada", "harmless"}, "first"), absl::OkStatus());
  EXPECT_EQ(approvals->Receive({"job", "ada", "harmless"}, "first"), absl::OkStatus());
  EXPECT_TRUE(absl::IsFailedPrecondition(approvals->Receive({"job", "ada", "leaky"}, "second")));
  EXPECT_TRUE(absl::IsFailedPrecondition(approvals->Receive({"job", "bob", "harmless"}, "first")));
  EXPECT_EQ(approvals->Requests().value().at(0).offer.digest, "harmless");
  EXPECT_FALSE(FileExists(approvals->ProgramFile({.digest = "leaky"})));
}

TEST_F(Offers, OnlyRecentProgramsAreKeptOfThoseThatNoOneWaitsForOrHasDecidedOn) {
  for (int i = 0; i < 30; ++i) {
    ASSERT_EQ(approvals->Receive(Numbered(i), "program"), absl::OkStatus());
    const absl::Status status = i == 0   ? approvals->NoteWaiting(Numbered(i).job)
                                : i == 1 ? approvals->Approve(Numbered(i))
                                : i == 2 ? approvals->NoteWaitIsOver(Numbered(i).job, true)
                                         : absl::OkStatus();
    ASSERT_EQ(status, absl::OkStatus());
  }
  for (int i = 0; i < 30; ++i)
    EXPECT_EQ(FileExists(approvals->ProgramFile(Numbered(i))), i < 3 || i > 12) << i;
}

TEST_F(Offers, OnlySoManyJobsMayWait) {
  for (int i = 0; i <= 64; ++i) {
    ASSERT_EQ(approvals->Receive(Numbered(i), "program"), absl::OkStatus());
    EXPECT_EQ(approvals->NoteWaiting(Numbered(i).job).ok(), i < 64);
  }
  EXPECT_EQ(approvals->NoteWaiting(Numbered(0).job), absl::OkStatus());
}

}  // namespace
}  // namespace tributary
