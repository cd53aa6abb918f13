#include "base/folders.h"
#include "gmock/gmock.h"
#include "secure/identity/authority.h"
#include "secure/sharing/dealer/order.h"
#include "tensor/core_functions.h"
#include "tests/secure/sharing/watched.h"

// What a server that relays a meeting cannot do.
namespace tributary {
namespace {

using testing::HasSubstr;

class HandshakeTest : public testing::Test {
 protected:
  HandshakeTest() {
    for (const char* const authority : {"ours", "other"})
      EXPECT_TRUE(CreateAuthority(folder_.path() / authority, authority, kYear).ok());
    relay_.trusts = {{0, Certified("north", Role::kWorker)},
                     {1, Certified("south", Role::kWorker)},
                     {2, Certified("dealer", Role::kDealer)}};
  }

  Trust Certified(const std::string& name, Role role, const char* authority = "ours") {
    const std::filesystem::path own = folder_.path() / name;
    keys_[name] = RequestCertificate(own, name, role).value();
    const Signing signing{own / Credentials::kRequestFile, name, role, kYear, own};
    EXPECT_TRUE(SignRequest(folder_.path() / authority, signing).ok());
    return {Credentials::Load(own).value()};
  }

  std::string Outcome() {
    const auto party = [](WatchedChannel& /*channel*/) {
      const Tensor x = secret::Share(Full({1}, 3.0), 0);
      EXPECT_EQ(secret::Reveal(x * x).As<double>(), 9);
    };
    return relay_.Run(party).ToString();
  }

  // Changes the record of that number from the first party to the second.
  void Tamper(int number, const std::function<void(std::string&)>& change) {
    relay_.tap = [=, seen = 0](int from, int to, std::string& record) mutable {
      if (from == 0 && to == 1 && seen++ == number) change(record);
    };
  }

  static constexpr absl::Duration kYear = absl::Hours(24 * 365);
  TemporaryFolder folder_ = TemporaryFolder::Create().value();
  std::map<std::string, std::string> keys_;
  Relay relay_;
};

TEST_F(HandshakeTest, PinnedMembersMeet) {
  relay_.trusts[0].peers = {{keys_["south"]}};
  relay_.trusts[0].dealers = {{keys_["dealer"]}};
  EXPECT_EQ(Outcome(), "OK");
}

TEST_F(HandshakeTest, APinRefusesAnotherKeyOfTheSameAuthority) {
  relay_.trusts[0].peers = {{keys_["south"]}};
  relay_.trusts[1] = Certified("impostor", Role::kWorker);
  EXPECT_THAT(Outcome(), HasSubstr("party 1 (impostor) has the key " + keys_["impostor"]));
}

TEST_F(HandshakeTest, APinRefusesAnotherDealer) {
  relay_.trusts[1].dealers = {{keys_["north"]}};
  EXPECT_THAT(Outcome(), HasSubstr("not among the policy's dealers"));
}

TEST_F(HandshakeTest, APinIsNotMetWithoutCertificates) {
  relay_.trusts = {{0, {.peers = {{keys_["south"]}}}}};
  EXPECT_THAT(Outcome(), HasSubstr("with insecure no one"));
}

TEST_F(HandshakeTest, AWorkerCannotDeal) {
  relay_.trusts[2] = Certified("east", Role::kWorker);
  EXPECT_THAT(Outcome(), HasSubstr("the dealer (east) has the role worker"));
}

TEST_F(HandshakeTest, APartysKeyCannotDealUnderAnotherCertificate) {
  relay_.trusts[2] = Certified("south", Role::kDealer);
  EXPECT_THAT(Outcome(), HasSubstr("the dealer has the key of a party"));
}

TEST_F(HandshakeTest, AnotherAuthorityIsRefused) {
  relay_.trusts[1] = Certified("west", Role::kWorker, "other");
  EXPECT_THAT(Outcome(), HasSubstr("did not sign with a key of this authority's"));
}

TEST_F(HandshakeTest, ARevokedPeerIsRefused) {
  relay_.trusts[0].credentials->revoked.insert(relay_.trusts[1].credentials->self.serial);
  EXPECT_THAT(Outcome(), HasSubstr("worker south is revoked"));
}

TEST_F(HandshakeTest, PartiesThatWereToldDifferentThingsStop) {
  relay_.terms = {{0, {{"the round", "1"}}}, {1, {{"the round", "2"}}}};
  EXPECT_THAT(Outcome(), HasSubstr("differ in the round"));
}

TEST_F(HandshakeTest, AMemberOfAnotherReleaseIsRefused) {
  relay_.trusts.clear();
  // The version is the last field of the body, and without certificates nothing follows that.
  Tamper(0, [](std::string& greeting) { greeting.back() = 1; });
  EXPECT_THAT(Outcome(), HasSubstr("party 0 computes on secrets as another release does"));
}

TEST_F(HandshakeTest, AChangedKeyIsNoticed) {
  Tamper(0, [](std::string& greeting) { greeting[20] ^= 1; });
  EXPECT_THAT(Outcome(), HasSubstr("party 0 did not sign"));
}

TEST_F(HandshakeTest, AChangedRecordIsNoticed) {
  Tamper(2, [](std::string& record) { record[0] ^= 1; });
  EXPECT_THAT(Outcome(), HasSubstr("from party 0 was changed"));
}

TEST_F(HandshakeTest, ARepeatedRecordIsNoticed) {
  relay_.tap = [earlier = std::vector<std::string>()](int from, int to,
                                                      std::string& record) mutable {
    if (from != 0 || to != 1) return;
    earlier.push_back(record);
    if (earlier.size() == 4) record = earlier[2];
  };
  EXPECT_THAT(Outcome(), HasSubstr("from party 0 was changed"));
}

TEST(DealerTest, AMalformedOrderIsRefused) {
  using secret::Order;
  for (const Order& order :
       std::vector<Order>{{&secret::kSquare},
                          {&secret::kSquare, {{-1}}},
                          {&secret::kComparison, {{4}, {1}, {0}, {3}}},
                          {&secret::kScaling, {{4}, {3}}, {1, 2, 3}},
                          {&secret::kScaling, {{4}, {4}}, {}},
                          {&secret::kComparison, {{4}, {2}, {1}, {1}}},
                          {&secret::kProduct, {{1}, {2, 3}, {2, 3}, {}, {0}, {0}, {0}, {0}}},
                          {&secret::kProduct, {{9}, {2}, {2}, {}}}}) {
    const absl::Status status = Relay().Run([&](WatchedChannel& channel) {
      if (channel.self() != 1) return;
      channel.SendMessage(channel.dealer(), secret::EncodeOrders({order}));
      channel.ReadSome(channel.dealer(), 8);
    });
    EXPECT_THAT(status.ToString(),
                testing::AnyOf(HasSubstr("malformed"), HasSubstr("error[shape]")));
  }
}

}  // namespace
}  // namespace tributary
