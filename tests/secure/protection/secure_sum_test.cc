#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/folders.h"
#include "gmock/gmock.h"
#include "secure/aggregation/circle.h"
#include "secure/aggregation/collector.h"
#include "secure/aggregation/masks.h"
#include "secure/aggregation/member.h"
#include "secure/identity/authority.h"

namespace tributary::secure_sum {
namespace {

using Phase = Collector::Phase;
using testing::HasSubstr;
using Vector = std::vector<int64_t>;

constexpr int64_t kSize = 3000;

Vector InputOf(int64_t client) {
  Vector input(kSize);
  std::iota(input.begin(), input.end(), client * 1'000'003);
  return input;
}

void AddTo(Vector& total, const Vector& more) {
  for (size_t i = 0; i < total.size(); ++i)
    total[i] = static_cast<int64_t>(static_cast<uint64_t>(total[i]) + more[i]);
}

// The chi-squared statistic of its bytes, which is near 255 if they are uniform.
double Unevenness(const Vector& words) {
  std::vector<double> counts(256);
  for (const std::byte byte : std::as_bytes(std::span(words))) ++counts[static_cast<int>(byte)];
  const double expected = 8.0 * static_cast<double>(words.size()) / 256;
  double statistic = 0;
  for (const double count : counts) statistic += std::pow(count - expected, 2) / expected;
  return statistic;
}
// Uniform bytes pass it once in 10^10 times.
constexpr double kMostUneven = 430;

// A server of the test's own.
class SecureSumTest : public testing::Test {
 protected:
  void Enrol(int members, int clients, bool are_sites) {
    members_.clear();
    clients_.clear();
    for (int member = 0; member < members; ++member) {
      Member::Options options{.is_site = are_sites, .terms = {{"round", "1"}}};
      for (int i = 0; i < clients; ++i) options.clients.push_back({member * clients + i});
      if (configure_) configure_(member, options);
      clients_.push_back(options.clients);
      members_.push_back(std::make_unique<Member>(std::move(options)));
    }
    collector_ = std::make_unique<Collector>(Vector(members, are_sites ? 1 : clients), "client");
    uploads_.assign(members, {});
  }

  absl::StatusOr<v1::SumAnswer> Ask(int member, const v1::SumQuestion& question) {
    return Catch(kRefused, [&] {
      v1::SumAnswer answer;
      EXPECT_TRUE(answer.ParseFromString(members_[member]->Answer(question.SerializeAsString())));
      return answer;
    });
  }

  std::string Play(int member) {
    if (collector_->phase() != Phase::kUpload)
      return members_[member]->Answer(collector_->Question(member));
    for (const Member::Client& client : clients_[member])
      members_[member]->Mask(client, 0, {uploads_[member].emplace_back(InputOf(client.place))});
    return "";
  }

  // Honestly. The members in `leaving` are gone from the step `when` on.
  absl::Status RunUntil(Phase end, const std::set<int>& leaving = {}, Phase when = Phase::kDone) {
    absl::Status status;
    while (collector_->phase() < end && status.ok()) {
      for (int member = 0; member < std::ssize(members_); ++member) {
        if (collector_->phase() >= when && leaving.contains(member)) continue;
        const absl::StatusOr<std::string> answer = Catch(kRefused, [&] { return Play(member); });
        status.Update(answer.ok() ? collector_->Accept(member, *answer) : answer.status());
      }
      status.Update(collector_->Advance());
    }
    return status;
  }

  void ExpectExactSum() {
    Vector total(kSize), expected(kSize);
    for (int member = 0; member < std::ssize(members_); ++member) {
      for (int i = 0; i < std::ssize(uploads_[member]); ++i) {
        AddTo(total, uploads_[member][i]);
        AddTo(expected, InputOf(clients_[member][i].place));
      }
    }
    collector_->Unmask(0, {total});
    EXPECT_EQ(total, expected);
  }

  static v1::SumQuestion Survivors(const std::set<int>& members) {
    v1::SumQuestion question;
    question.mutable_confirm()->mutable_survivors()->Assign(members.begin(), members.end());
    return question;
  }

  // Tells each member its own list, and shows each the confirmations that are of the same list.
  // Gives the answers of those that unmask.
  std::map<int, v1::SumAnswer> Deceive(const std::vector<std::set<int>>& lists) {
    std::map<std::set<int>, v1::SumQuestion> proofs;
    for (int member = 0; member < std::ssize(lists); ++member) {
      auto& confirmations = *proofs[lists[member]].mutable_unmask()->mutable_confirmations();
      if (const auto answer = Ask(member, Survivors(lists[member])); answer.ok())
        confirmations[member] = answer->statement();
    }
    std::map<int, v1::SumAnswer> answers;
    for (int member = 0; member < std::ssize(lists); ++member) {
      if (const auto answer = Ask(member, proofs[lists[member]]); answer.ok())
        answers[member] = *answer;
    }
    return answers;
  }

  Trust Certified(const std::string& name) {
    constexpr absl::Duration kDay = absl::Hours(24);
    const std::filesystem::path authority = folder_.path() / "ca", own = folder_.path() / name;
    if (keys_.empty()) {
      EXPECT_TRUE(CreateAuthority(authority, "ca", kDay).ok());
    }
    if (!keys_.contains(name)) {
      keys_[name] = RequestCertificate(own, name, Role::kWorker).value();
      EXPECT_TRUE(
          SignRequest(authority, {own / Credentials::kRequestFile, name, Role::kWorker, kDay, own})
              .ok());
    }
    return {Credentials::Load(own).value()};
  }

  std::function<void(int, Member::Options&)> configure_;
  std::vector<std::unique_ptr<Member>> members_;
  std::unique_ptr<Collector> collector_;
  std::vector<std::vector<Vector>> uploads_;
  std::vector<std::vector<Member::Client>> clients_;
  TemporaryFolder folder_ = TemporaryFolder::Create().value();
  std::map<std::string, std::string> keys_;
};

TEST(ShamirTest, AThresholdOfSharesGivesTheSecretAndFewerDoNot) {
  KeyStream randomness(NewKey());
  const Seed secret = DrawSeed(randomness);
  const std::vector<Seed> shares = Split(secret, 7, 4, randomness);
  for (int chosen = 1; chosen < 1 << 7; ++chosen) {
    std::vector<Share> some;
    for (int holder = 0; holder < 7; ++holder) {
      if ((chosen >> holder) & 1) some.push_back({holder, shares[holder]});
    }
    EXPECT_EQ(Combine(some) == secret, some.size() >= 4) << chosen;
  }
}

TEST(CircleTest, NeighboursGrowSlowly) {
  for (const auto [participants, neighbours] :
       {std::pair{2, 1}, {29, 28}, {100, 28}, {1000, 72}, {10'000, 86}})
    EXPECT_EQ(NeighbourCount(participants), neighbours);
}

TEST_F(SecureSumTest, SurvivesDropoutsAtEachStepDownToTheThreshold) {
  for (const Phase when : {Phase::kAdvertise, Phase::kShare, Phase::kReceive, Phase::kUpload,
                           Phase::kConfirm, Phase::kUnmask}) {
    for (const bool are_sites : {true, false}) {
      SCOPED_TRACE(static_cast<int>(when));
      Enrol(5, 2, are_sites);
      ASSERT_EQ(RunUntil(Phase::kDone, {0, 3}, when), absl::OkStatus());
      ExpectExactSum();
      Enrol(5, 2, are_sites);
      EXPECT_THAT(RunUntil(Phase::kDone, {0, 1, 3}, when).message(),
                  HasSubstr("below its threshold"));
    }
  }
}

TEST_F(SecureSumTest, ASparseCircleSurvivesDropouts) {
  Enrol(60, 1, false);
  ASSERT_EQ(RunUntil(Phase::kDone, {1, 5, 8, 13, 21, 22, 34, 40, 41, 55, 59}, Phase::kUpload),
            absl::OkStatus());
  ExpectExactSum();
}

TEST_F(SecureSumTest, AThirdOfTheSitesMayDropOutAsLongAsThreeRemain) {
  configure_ = [](int, Member::Options& options) { options.min_sites = 3; };
  for (const int sites : {4, 5, 6, 7, 8, 9, 12, 30, 100}) {
    std::set<int> leaving;
    for (int i = 0; i < sites / 3; ++i) leaving.insert(i);
    for (const Phase when : {Phase::kUpload, Phase::kUnmask}) {
      Enrol(sites, 1, true);
      ASSERT_EQ(RunUntil(Phase::kDone, leaving, when), absl::OkStatus()) << sites;
      ExpectExactSum();
    }
  }
  for (const Phase when : {Phase::kAdvertise, Phase::kUpload, Phase::kUnmask}) {
    Enrol(3, 1, true);
    EXPECT_THAT(RunUntil(Phase::kDone, {0}, when).message(), HasSubstr("threshold of 3"));
  }
}

// The strict site has uploaded, and the server goes to the others for their shares.
TEST_F(SecureSumTest, EverySiteEnforcesTheLargestMinSites) {
  configure_ = [](int member, Member::Options& options) {
    options.min_sites = member == 0 ? 5 : 0;
  };
  Enrol(5, 1, true);
  ASSERT_EQ(RunUntil(Phase::kConfirm), absl::OkStatus());
  for (const int member : {1, 2, 3}) {
    EXPECT_THAT(Ask(member, Survivors({0, 1, 2, 3})).status().message(),
                HasSubstr("another site's policy (min_sites) asks for 5"));
  }
}

TEST_F(SecureSumTest, TheSurvivorsMustHaveEnoughRowsOfEachDatasetOrNone) {
  // Only the first site has a minimum. The last site drops out.
  const auto outcome = [this](const std::vector<Vector>& rows) {
    configure_ = [&](int member, Member::Options& options) {
      options.min_rows_in_sum = member == 0 ? 5 : 0;
      options.rows = rows[member];
    };
    Enrol(4, 1, true);
    EXPECT_EQ(RunUntil(Phase::kConfirm), absl::OkStatus());
    return Deceive(std::vector(3, std::set{0, 1, 2})).size();
  };
  EXPECT_EQ(outcome({{1}, {2}, {2}, {0}}), 3);
  EXPECT_EQ(outcome({{0}, {0}, {INT64_MAX}, {0}}), 3);
  EXPECT_EQ(outcome({{0}, {0}, {0}, {1}}), 3);
  EXPECT_EQ(outcome({{1}, {2}, {1}, {100}}), 0);
  EXPECT_EQ(outcome({{3, 0}, {0, 3}, {2, 2}, {0, 0}}), 3);
  EXPECT_EQ(outcome({{3, 0}, {0, 3}, {2, 0}, {0, 0}}), 0);
}

TEST_F(SecureSumTest, TheServerSeesTheSameSizesAndRefusalWhateverTheRows) {
  const auto view = [this](int64_t rows) {
    configure_ = [rows](int member, Member::Options& options) {
      options.min_rows_in_sum = 1000;
      options.rows = {member == 0 ? rows : 0};
    };
    Enrol(3, 1, true);
    EXPECT_EQ(RunUntil(Phase::kReceive), absl::OkStatus());
    const size_t bytes = collector_->Question(1).size();
    return std::pair(bytes, RunUntil(Phase::kDone).ToString());
  };
  EXPECT_THAT(view(1).second, HasSubstr("fewer than 1000 rows"));
  EXPECT_EQ(view(1), view(999));
}

// A site unmasks a round again only for the same digest, and the server chooses the places.
TEST_F(SecureSumTest, OtherClientsAtTheSamePlacesHaveAnotherDigest) {
  const auto digest = [this](const std::vector<std::string>& sites, const std::string& last_name) {
    std::string survivors;
    configure_ = [&](int member, Member::Options& options) {
      options.trust = Certified(sites[member]);
      options.clients = {{0, member + 1 == std::ssize(sites) ? last_name : ""}};
      options.before_unmasking = [&](const std::string& given) { survivors = given; };
    };
    Enrol(static_cast<int>(sites.size()), 1, true);
    EXPECT_EQ(RunUntil(Phase::kDone), absl::OkStatus());
    return survivors;
  };
  const std::string first = digest({"a", "b", "c"}, "");
  EXPECT_EQ(first, digest({"c", "a", "b"}, ""));
  EXPECT_NE(first, digest({"a", "b", "d"}, ""));
  EXPECT_NE(first, digest({"a", "b", "c", "d"}, ""));
  EXPECT_NE(first, digest({"a", "b", "c"}, "another"));
}

TEST_F(SecureSumTest, MaskedUploadsAreUniformAndPlainOnesAreNot) {
  Enrol(3, 2, true);
  ASSERT_EQ(RunUntil(Phase::kDone), absl::OkStatus());
  EXPECT_GT(Unevenness(InputOf(1)), kMostUneven);
  for (const std::vector<Vector>& site : uploads_) {
    Vector total(kSize);
    for (Vector upload : site) {
      EXPECT_LT(Unevenness(upload), kMostUneven);
      AddTo(total, upload);
      collector_->Unmask(0, {upload});
      EXPECT_LT(Unevenness(upload), kMostUneven);
    }
    EXPECT_LT(Unevenness(total), kMostUneven);
  }
}

// With four members each answer has one share of each, in order. The server tries every way of
// telling some that member 0 survived and the others that it did not.
TEST_F(SecureSumTest, NoListsGetBothSecretsOfOneClient) {
  const std::set<int> with = {0, 1, 2, 3}, without = {1, 2, 3};
  int unmaskings = 0;
  for (int told = 0; told < 1 << 4; ++told) {
    Enrol(4, 1, true);
    ASSERT_EQ(RunUntil(Phase::kConfirm), absl::OkStatus());
    std::vector<std::set<int>> lists(4);
    for (int member = 0; member < 4; ++member)
      lists[member] = (told >> member) & 1 ? with : without;
    std::set<std::set<int>> honoured;
    for (const auto& [member, answer] : Deceive(lists)) honoured.insert(lists[member]);
    EXPECT_LE(honoured.size(), 1) << told;
    unmaskings += static_cast<int>(honoured.size());
    for (int member = 0; member < 4; ++member)
      EXPECT_FALSE(Ask(member, Survivors(lists[member] == with ? without : with)).ok());
  }
  EXPECT_EQ(unmaskings, 7);
}

TEST_F(SecureSumTest, AClientsOwnMaskAloneDoesNotOpenIt) {
  Enrol(4, 1, true);
  ASSERT_EQ(RunUntil(Phase::kShare), absl::OkStatus());
  v1::SumQuestion roster;
  ASSERT_TRUE(roster.ParseFromString(collector_->Question(0)));
  ASSERT_EQ(RunUntil(Phase::kConfirm), absl::OkStatus());
  std::vector<Share> shares;
  for (const auto& [member, answer] : Deceive(std::vector(4, std::set{0, 1, 2, 3})))
    shares.push_back({member, {answer.shares(0), answer.shares(1), answer.shares(2)}});
  const Circle circle(roster.share());
  const Seed seed = Combine(shares);
  ASSERT_EQ(DigestOf(seed), circle.AdvertOf(0).seed_digest());
  AddMasks({{{std::string(BytesOf(seed)), true}}}, circle.digest(), 0, {uploads_[0][0]});
  EXPECT_LT(Unevenness(uploads_[0][0]), kMostUneven);
}

TEST_F(SecureSumTest, AListThatIsolatesAClientIsRefused) {
  Enrol(5, 1, true);
  ASSERT_EQ(RunUntil(Phase::kConfirm), absl::OkStatus());
  EXPECT_THAT(Deceive({{0}, {0, 1}, {0, 2}, {0, 3}, {0, 4}}), testing::IsEmpty());
}

TEST_F(SecureSumTest, ConfirmationsCannotBeForged) {
  configure_ = [this](int member, Member::Options& options) {
    options.trust = Certified(absl::StrCat("site", member));
  };
  Enrol(3, 1, true);
  ASSERT_EQ(RunUntil(Phase::kConfirm), absl::OkStatus());
  v1::SumQuestion proof;
  const v1::Signed own = Ask(0, Survivors({0, 1})).value().statement();
  for (const int member : {0, 1}) (*proof.mutable_unmask()->mutable_confirmations())[member] = own;
  EXPECT_THAT(Ask(0, proof).status().message(), HasSubstr("did not confirm"));
}

TEST_F(SecureSumTest, AMaskIsUsedOnce) {
  Enrol(2, 1, true);
  ASSERT_EQ(RunUntil(Phase::kConfirm), absl::OkStatus());
  Vector other = InputOf(7);
  EXPECT_THROW(members_[0]->Mask({0}, 0, {other}), Error);
  EXPECT_THROW(members_[0]->Mask({1}, 1, {other}), Error);
  EXPECT_THROW(members_[0]->Mask({0, "another client"}, 1, {other}), Error);
  const Vector first = uploads_[0][0];
  Enrol(2, 1, true);
  ASSERT_EQ(RunUntil(Phase::kConfirm), absl::OkStatus());
  EXPECT_NE(uploads_[0][0], first);
}

TEST_F(SecureSumTest, ASiteRefusesARosterThatItCannotTrust) {
  const auto outcome = [this](const std::function<void(int, Member::Options&)>& change) {
    configure_ = [&](int member, Member::Options& options) {
      options.trust = Certified(absl::StrCat("site", member));
      change(member, options);
    };
    Enrol(3, 1, true);
    return RunUntil(Phase::kDone).ToString();
  };
  EXPECT_EQ(outcome([](int, auto& options) { options.min_sites = 3; }), "OK");
  EXPECT_THAT(outcome([](int, auto& options) { options.min_sites = 4; }), HasSubstr("min_sites"));
  EXPECT_THAT(
      outcome([](int member, auto& options) { options.terms["round"] += absl::StrCat(member); }),
      HasSubstr("differ in round"));
  EXPECT_THAT(outcome([&](int, auto& options) { options.trust.peers = {{keys_["site1"]}}; }),
              HasSubstr("not among the policy's peers"));
  EXPECT_THAT(outcome([&](int member, auto& options) {
                if (member == 2) options.trust = Certified("site1");
              }),
              HasSubstr("poses as more than one site"));
}

TEST_F(SecureSumTest, FalseSharesAreNoticed) {
  Enrol(2, 1, true);
  ASSERT_EQ(RunUntil(Phase::kUnmask), absl::OkStatus());
  for (const int member : {0, 1}) {
    v1::SumAnswer answer;
    ASSERT_TRUE(answer.ParseFromString(Play(member)));
    answer.set_shares(0, answer.shares(0) + member);
    ASSERT_TRUE(collector_->Accept(member, answer.SerializeAsString()).ok());
  }
  EXPECT_THAT(collector_->Advance().message(), HasSubstr("false shares"));
}

}  // namespace
}  // namespace tributary::secure_sum
