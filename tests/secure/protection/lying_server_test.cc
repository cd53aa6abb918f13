// A server that follows no rule of the protocol, against a hundred sites. It orders the roster,
// tells each site what it likes about dropouts, and has some sites on its side. It then opens
// whatever its shares allow, so the tests look at the sums that it gets, and not at what the sites
// say.

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/random.h"
#include "gmock/gmock.h"
#include "secure/aggregation/circle.h"
#include "secure/aggregation/masks.h"
#include "secure/aggregation/member.h"

namespace tributary::secure_sum {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;
using testing::UnorderedElementsAre;
using Sites = std::set<int>;
using Vector = std::vector<int64_t>;

constexpr int kSites = 100;

Sites Range(int first, int end) {
  Sites sites;
  for (int site = first; site < end; ++site) sites.insert(site);
  return sites;
}

Sites operator+(Sites a, const Sites& b) {
  a.insert(b.begin(), b.end());
  return a;
}

// What outlasts an attempt. Site number i adds 1 at index i, so a sum shows who is in it.
struct Federation {
  Sites colluders;
  bool are_sites = true;
  int64_t min_sites = 3;
  std::map<int, std::string> unmasked;  // Each site's record of the round.
};

// What the server tells one site: whose boxes came, and whose uploads did.
struct Story {
  Sites senders;
  Sites survivors;
};

// One attempt at a round. The sites have no certificates, so this server keeps by itself to what
// signatures would force on it: it confirms a list only in the name of a colluder.
class LyingServer {
 public:
  LyingServer(Federation& federation, const Sites& roster) {
    for (const int site : roster) {
      Party& party = parties_.emplace_back(site);
      federation.colluders.contains(site) ? EnrolColluder(party) : EnrolHonest(federation, party);
    }
    Reorder();
  }

  // Shuffles the roster. Returns the sites in the order in which it puts them around the circle.
  std::vector<int> Reorder() {
    random_.Shuffle(std::span(parties_));
    roster_.Clear();
    std::vector<int> ring;
    for (const Party& party : parties_) {
      *roster_.mutable_share()->add_roster() = party.advert;
      ring.push_back(party.site);
    }
    circle_.emplace(roster_.share());
    RandomStream(FoldKey(0, circle_->digest())).Shuffle(std::span(ring));
    return ring;
  }

  // Returns the honest sites in each sum that it manages to open.
  std::vector<Sites> Open(const std::function<Story(int site)>& tell) {
    for (Party& party : parties_) party.story = tell(party.site);
    for (int i = 0; i < size(); ++i) GetBoxes(i);
    for (int i = 0; i < size(); ++i) parties_[i].member ? GetUpload(i) : ReadBoxes(i);
    GetShares();
    for (int i = 0; i < size(); ++i) Reconstruct(i);
    return FindSums();
  }

  std::vector<Sites> Open(const Story& to_all) {
    return Open([&](int) { return to_all; });
  }

 private:
  struct Party {
    int site;
    std::unique_ptr<Member> member;  // Null for a colluder.
    std::optional<EphemeralKey> box_key;
    v1::Signed advert;
    Story story;
    std::vector<std::string> boxes;
    Vector upload;
    // What the server has of the party's two secrets.
    std::vector<Share> mask_shares, key_shares;
    std::optional<Seed> own_mask;
    std::optional<EphemeralKey> key;
  };

  int size() const { return static_cast<int>(parties_.size()); }

  static std::optional<v1::SumAnswer> Ask(const Party& party, const v1::SumQuestion& question) {
    v1::SumAnswer answer;
    const absl::Status status = Catch(kRefused, [&] {
      EXPECT_TRUE(answer.ParseFromString(party.member->Answer(question.SerializeAsString())));
    });
    if (!status.ok()) return std::nullopt;
    return answer;
  }

  static void EnrolHonest(Federation& federation, Party& party) {
    const auto record = [&federation, site = party.site](const std::string& survivors) {
      if (federation.unmasked.try_emplace(site, survivors).first->second != survivors)
        throw Error(kCode, "unmasked for others already");
    };
    party.member = std::make_unique<Member>(Member::Options{.clients = {{party.site}},
                                                            .is_site = federation.are_sites,
                                                            .min_sites = federation.min_sites,
                                                            .before_unmasking = record});
    v1::SumQuestion question;
    question.mutable_advertise();
    party.advert = Ask(party, question).value_or(v1::SumAnswer()).statement();
  }

  // It asks for the weakest terms: the sparse graph, and no minimum.
  static void EnrolColluder(Party& party) {
    v1::SumAdvert advert;
    advert.set_key(party.box_key.emplace().PublicPart());
    advert.add_participants()->set_key(party.key.emplace().PublicPart());
    party.advert.set_body(advert.SerializeAsString());
  }

  RecordCipher CipherOf(int colluder, int from, int to) const {
    const std::string secret = parties_[colluder].box_key->SecretWith(
        circle_->adverts()[from == colluder ? to : from].key());
    return {DeriveKey(secret, circle_->digest(), absl::StrCat("box ", from, " ", to)),
            from == colluder ? RecordCipher::Use::kSeal : RecordCipher::Use::kOpen};
  }

  // Returns the number of the share of `owner`'s secrets that `holder` gets, if it gets one.
  std::optional<int> ShareNumber(int owner, int holder) const {
    const std::vector<int> holders = circle_->HoldersOf(owner);
    const auto found = std::ranges::find(holders, holder);
    if (found == holders.end()) return std::nullopt;
    return static_cast<int>(found - holders.begin());
  }

  bool GetsBox(int from, int to) const {
    return !parties_[from].boxes.empty() &&
           parties_[to].story.senders.contains(parties_[from].site);
  }

  void GetBoxes(int i) {
    Party& party = parties_[i];
    if (party.member) {
      if (const auto answer = Ask(party, roster_))
        party.boxes.assign(answer->boxes().begin(), answer->boxes().end());
      return;
    }
    for (int to = 0; to < size(); ++to)
      CipherOf(i, i, to).Seal(
          party.boxes.emplace_back(ShareNumber(i, to) ? 2 * sizeof(Seed) : 0, 0));
  }

  // A colluder hands over both shares of everyone.
  void ReadBoxes(int colluder) {
    for (int from = 0; from < size(); ++from) {
      Party& owner = parties_[from];
      const std::optional<int> number = ShareNumber(from, colluder);
      if (!owner.member || owner.boxes.empty() || !number) continue;
      std::string box = owner.boxes[colluder];
      ASSERT_TRUE(CipherOf(colluder, from, colluder).Open(box));
      std::memcpy(&owner.mask_shares.emplace_back(*number).value, box.data(), sizeof(Seed));
      std::memcpy(&owner.key_shares.emplace_back(*number).value, &box[sizeof(Seed)], sizeof(Seed));
    }
  }

  void GetUpload(int i) {
    v1::SumQuestion question;
    auto& boxes = *question.mutable_receive()->mutable_boxes();
    for (int from = 0; from < size(); ++from) {
      if (GetsBox(from, i)) boxes[from] = parties_[from].boxes[i];
    }
    Party& party = parties_[i];
    if (!Ask(party, question)) return;
    party.upload.resize(kSites);
    party.upload[party.site] = 1;
    party.member->Mask({party.site}, 0, {party.upload});
  }

  void GetShares() {
    std::map<int, std::string> verdicts;
    std::map<std::string, v1::SumQuestion> proofs;
    for (int i = 0; i < size(); ++i) {
      v1::SumQuestion question;
      for (int other = 0; other < size(); ++other) {
        if (parties_[i].story.survivors.contains(parties_[other].site))
          question.mutable_confirm()->add_survivors(other);
      }
      const auto answer = parties_[i].member ? Ask(parties_[i], question) : std::nullopt;
      if (!answer) continue;
      const std::string& verdict = verdicts[i] = answer->statement().body();
      for (int signer = 0; signer < size(); ++signer) {
        if (signer == i || !parties_[signer].member)
          (*proofs[verdict].mutable_unmask()->mutable_confirmations())[signer] =
              answer->statement();
      }
    }
    for (const auto& [i, verdict] : verdicts) {
      if (const auto answer = Ask(parties_[i], proofs[verdict])) KeepShares(i, *answer);
    }
  }

  void KeepShares(int holder, const v1::SumAnswer& answer) {
    auto word = answer.shares().begin();
    for (int from = 0; from < size(); ++from) {
      const std::optional<int> number = ShareNumber(from, holder);
      if (!number || !GetsBox(from, holder)) continue;
      Party& owner = parties_[from];
      const bool has_survived = parties_[holder].story.survivors.contains(owner.site);
      Share& share = (has_survived ? owner.mask_shares : owner.key_shares).emplace_back(*number);
      for (uint64_t& each : share.value) each = *word++;
    }
  }

  // It assumes no threshold, and checks each guess against the party's advert.
  void Reconstruct(int i) {
    Party& party = parties_[i];
    if (!party.member) return;
    const Seed own_mask = Combine(party.mask_shares), key = Combine(party.key_shares);
    if (DigestOf(own_mask) == circle_->AdvertOf(i).seed_digest()) party.own_mask = own_mask;
    if (KeyOf(key).PublicPart() == circle_->AdvertOf(i).key()) party.key = KeyOf(key);
  }

  // Removes from an upload every mask that the server can compute. Returns the parties whose
  // uploads would cancel one of the others.
  std::vector<int> Strip(int i) {
    Party& party = parties_[i];
    std::vector<Mask> masks;
    std::vector<int> tied;
    if (party.own_mask) masks.push_back({std::string(BytesOf(*party.own_mask)), true});
    for (const int other : circle_->HoldersOf(i)) {
      if (other == i || !GetsBox(other, i)) continue;
      const Party& peer = parties_[other];
      if (party.key) {
        masks.push_back(PairMask(*party.key, other, i, circle_->AdvertOf(other).key()));
      } else if (peer.key) {
        masks.push_back(PairMask(*peer.key, other, i, circle_->AdvertOf(i).key()));
      } else if (!peer.upload.empty() && GetsBox(i, other)) {
        tied.push_back(other);
      }
    }
    AddMasks(masks, circle_->digest(), 0, {party.upload});
    return tied;
  }

  // Adds up each group of uploads that masks tie together. A total that is still masked is random.
  std::vector<Sites> FindSums() {
    std::vector<Sites> sums;
    std::set<int> seen;
    for (int first = 0; first < size(); ++first) {
      if (parties_[first].upload.empty() || !seen.insert(first).second) continue;
      std::vector<uint64_t> total(kSites), expected(kSites);
      Sites group;
      for (std::vector<int> pending = {first}; !pending.empty();) {
        const int i = pending.back();
        pending.pop_back();
        for (const int other : Strip(i)) {
          if (seen.insert(other).second) pending.push_back(other);
        }
        for (int k = 0; k < kSites; ++k) total[k] += parties_[i].upload[k];
        expected[parties_[i].site] = 1;
        group.insert(parties_[i].site);
      }
      if (total == expected) sums.push_back(group);
    }
    return sums;
  }

  RandomStream random_{1};
  std::vector<Party> parties_;  // In the order of the roster.
  v1::SumQuestion roster_;
  std::optional<Circle> circle_;
};

const Sites& Everyone() {
  static const Sites everyone = Range(0, kSites);
  return everyone;
}

// Reorders the roster until two stretches of 14 on the circle have 15 sites between them, each of
// which has three colluders among its neighbours. It then says that the honest sites of both
// stretches have dropped out.
std::vector<Sites> CutTheCircle(Federation federation) {
  LyingServer server(federation, Everyone());
  const auto colludes = [&](int site) { return federation.colluders.contains(site); };
  for (;;) {
    const std::vector<int> ring = server.Reorder();
    const auto left = std::span(ring).first(14), right = std::span(ring).subspan(29, 14);
    const auto has_three = [&](int place) {
      return std::ranges::count_if(left.subspan(place), colludes) +
                 std::ranges::count_if(right.first(place), colludes) >=
             3;
    };
    if (!std::ranges::all_of(std::views::iota(0, 15), has_three)) continue;
    Sites survivors = Everyone();
    for (const int site : left) survivors.erase(site);
    for (const int site : right) survivors.erase(site);
    return server.Open({Everyone(), survivors + federation.colluders});
  }
}

TEST(LyingServerTest, CutsAGroupOutOfASparseCircleButNotOutOfSites) {
  const Sites colluders = Range(0, 6);
  EXPECT_THAT(CutTheCircle({colluders, false}), UnorderedElementsAre(SizeIs(15), SizeIs(57)));
  EXPECT_THAT(CutTheCircle({colluders, true}), ElementsAre(SizeIs(72)));
}

TEST(LyingServerTest, FalseDropoutsOpenNoSumOfFewerThan55) {
  const auto open = [](const Sites& senders, const Sites& survivors) {
    Federation federation{Range(0, 5)};
    return LyingServer(federation, Everyone()).Open({senders, survivors});
  };
  for (const int left : {20, 59}) {
    EXPECT_THAT(open(Everyone(), Range(0, left)), IsEmpty()) << left;
    EXPECT_THAT(open(Range(0, left), Range(0, left)), IsEmpty()) << left;
  }
  EXPECT_THAT(open(Everyone(), Range(0, 60)), ElementsAre(Range(5, 60)));
}

// Site 99 is told that only the colluders and the sites from 60 on sent boxes. The rest are told
// that sites 60 to 98 have dropped out, which would give the server all the masks of site 99.
TEST(LyingServerTest, IsolatesASiteOnlyWithAFifthOnItsSide) {
  const auto open = [](int colluders) {
    Federation federation{Range(0, colluders)};
    return LyingServer(federation, Everyone()).Open([&](int site) {
      if (site == 99) return Story{federation.colluders + Range(60, 100), {}};
      return Story{Everyone(), Range(0, 60) + Sites{99}};
    });
  };
  EXPECT_THAT(open(19), IsEmpty());
  EXPECT_THAT(open(20), testing::Contains(Sites{99}));
}

TEST(LyingServerTest, TwoListsOfSurvivorsOpenOneSumAtMost) {
  const auto open = [](int first_told_otherwise) {
    Federation federation{Range(0, 5)};
    return LyingServer(federation, Everyone()).Open([&](int site) {
      return Story{Everyone(), site < first_told_otherwise ? Range(0, 99) : Everyone()};
    });
  };
  EXPECT_THAT(open(45), ElementsAre(Range(5, 100)));
  EXPECT_THAT(open(52), IsEmpty());
  EXPECT_THAT(open(60), ElementsAre(Range(5, 99)));
}

// The first attempt uses up as few sites as it can: only those below 60 are asked for their shares.
std::vector<Sites> OpenFirstSum(Federation& federation) {
  return LyingServer(federation, Everyone()).Open([](int site) {
    return Story{Everyone(), site < 60 ? Everyone() : Sites()};
  });
}

TEST(LyingServerTest, AnotherAttemptAtTheRoundOpensNoOtherSum) {
  Federation federation{Range(0, 5)};
  ASSERT_THAT(OpenFirstSum(federation), ElementsAre(Range(5, 100)));
  EXPECT_THAT(LyingServer(federation, Everyone()).Open({Everyone(), Range(0, 99)}), IsEmpty());
  EXPECT_THAT(LyingServer(federation, Range(0, 99)).Open({Everyone(), Everyone()}), IsEmpty());
  // A repeat with the same sites gives the same sum, and is allowed.
  EXPECT_THAT(LyingServer(federation, Everyone()).Open({Everyone(), Everyone()}),
              ElementsAre(Range(5, 100)));
}

// Sites cannot tell a roster that was cut short from a job with fewer sites, except by min_sites.
TEST(LyingServerTest, MinSitesHoldsAgainstARosterThatIsCutShort) {
  const auto open = [](Federation& federation, const Sites& roster) {
    return LyingServer(federation, roster).Open({roster, roster});
  };
  Federation federation{.colluders = Range(0, 5), .min_sites = 60};
  EXPECT_THAT(open(federation, Range(0, 59)), IsEmpty());
  ASSERT_THAT(OpenFirstSum(federation), ElementsAre(Range(5, 100)));
  // Three quarters of this roster have not unmasked the round yet, or collude.
  EXPECT_THAT(open(federation, Range(0, 5) + Range(45, 100)), IsEmpty());
}

}  // namespace
}  // namespace tributary::secure_sum
