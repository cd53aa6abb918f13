#include "compiler/ir/intrinsics.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tributary::ir {
namespace {

using testing::UnorderedElementsAre;

std::vector<std::string_view> NamesWith(uint32_t wanted) {
  std::vector<std::string_view> names;
  for (const IntrinsicInfo& row : Intrinsics()) {
    if (HasTrait(row.id, wanted)) names.push_back(row.name);
  }
  return names;
}

TEST(Intrinsics, KeepTheNamesThatCompiledProgramsStore) {
  for (const std::string_view name : {"federated_broadcast",
                                      "federated_map",
                                      "federated_zip",
                                      "federated_value_at_server",
                                      "federated_value_at_clients",
                                      "federated_eval_at_server",
                                      "federated_eval_at_clients",
                                      "group_totals",
                                      "cells",
                                      "share",
                                      "share_of",
                                      "share_all",
                                      "jointly",
                                      "open",
                                      "reveal_to",
                                      "reveal_to_client",
                                      "publish",
                                      "public",
                                      "mask",
                                      "unmask",
                                      "federated_aggregate",
                                      "federated_sum",
                                      "federated_min",
                                      "federated_max",
                                      "federated_mean",
                                      "federated_weighted_mean",
                                      "federated_secure_sum",
                                      "reveal",
                                      "mergeable",
                                      "push",
                                      "pop",
                                      "length",
                                      "print",
                                      "fail",
                                      "custom_derivative",
                                      "private_sum",
                                      "private_contribution",
                                      "private_noise"}) {
    EXPECT_TRUE(IntrinsicNamed(name).has_value()) << name;
  }
  EXPECT_EQ(IntrinsicNamed("federated_median"), std::nullopt);
}

TEST(Intrinsics, HaveDistinctNames) {
  for (const IntrinsicInfo& row : Intrinsics()) EXPECT_EQ(IntrinsicNamed(row.name), row.id);
}

// A site decides by these traits what a program discloses.
TEST(Intrinsics, DeclareWhatTheyDisclose) {
  EXPECT_THAT(NamesWith(trait::kSharing), UnorderedElementsAre("share", "share_of", "share_all"));
  EXPECT_THAT(NamesWith(trait::kDelivery), UnorderedElementsAre("reveal_to", "reveal_to_client"));
  EXPECT_THAT(NamesWith(trait::kPrivate),
              UnorderedElementsAre("private_sum", "private_contribution", "private_noise"));
  EXPECT_THAT(NamesWith(trait::kTakesSecretCode),
              UnorderedElementsAre("jointly", "custom_derivative", "checkpoint"));
}

TEST(Intrinsics, HaveTraitsThatAgree) {
  for (const IntrinsicInfo& row : Intrinsics()) {
    SCOPED_TRACE(row.name);
    const auto implies = [&row](uint32_t given, uint32_t needed) {
      return !HasTrait(row.id, given) || HasTrait(row.id, needed);
    };
    EXPECT_TRUE(implies(trait::kSharing | trait::kDelivery, trait::kJoint));
    EXPECT_TRUE(implies(trait::kDelivery, trait::kHasEffect));
    EXPECT_TRUE(implies(trait::kJoint, trait::kRunsInStage));
    EXPECT_TRUE(implies(trait::kJoint, trait::kSpansCohort));
  }
}

}  // namespace
}  // namespace tributary::ir
