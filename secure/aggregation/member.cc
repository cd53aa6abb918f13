#include "secure/aggregation/member.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "base/error.h"
#include "base/sha256.h"
#include "base/spelling.h"
#include "secure/aggregation/circle.h"
#include "secure/aggregation/masks.h"
#include "secure/signer.h"

namespace tributary::secure_sum {
namespace {

using Question = v1::SumQuestion;

constexpr std::string_view kAdvert = "secure sum advert";
constexpr std::string_view kSurvivors = "secure sum survivors";

// A participant's secrets, or one holder's shares of them.
struct Secrets {
  Seed own_mask;
  Seed key;
};

std::string NameOf(int member) { return absl::StrCat("member ", member, " of the secure sum"); }

std::string DigestInAnyOrder(std::vector<std::string> texts) {
  std::ranges::sort(texts);
  return Sha256(absl::Cord(absl::StrJoin(texts, " ")));
}

std::string_view WhoAsks(int64_t own_minimum, int64_t largest) {
  return own_minimum == largest ? "the site's" : "another site's";
}

template <typename... Parts>
Error Refusal(const Parts&... message) {
  return Error(kCode, message...);
}

}  // namespace

class Member::State {
 public:
  explicit State(Options options)
      : options_(std::move(options)), signer_(options_.trust), randomness_(NewKey()) {
    std::ranges::sort(options_.clients);
    if (options_.clients.empty()) throw Refusal("a member of a secure sum needs a client");
    secrets_.resize(options_.is_site ? 1 : options_.clients.size());
    for (Secrets& each : secrets_) each = {DrawSeed(randomness_), DrawSeed(randomness_)};
  }

  // A phase that fails ends the protocol, so the server cannot try two forms of one question.
  v1::SumAnswer Answer(const Question& question) {
    const absl::MutexLock lock(mutex_);
    if (question.step_case() != std::exchange(next_phase_, -1))
      throw Refusal("the server asked for a step of the secure sum out of its turn");
    v1::SumAnswer answer;
    if (question.has_advertise()) Advertise(answer);
    if (question.has_share()) Share(question.share(), answer);
    if (question.has_receive()) Receive(question.receive());
    if (question.has_confirm()) Confirm(question.confirm(), answer);
    if (question.has_unmask()) Unmask(question.unmask(), answer);
    next_phase_ = question.step_case() + 1;
    return answer;
  }

  void Mask(const Client& client, int64_t sum, const Words& words) {
    const auto found = std::ranges::lower_bound(options_.clients, client);
    const auto index = static_cast<int>(found - options_.clients.begin());
    {
      const absl::MutexLock lock(mutex_);
      // Two values under one mask would show their difference.
      if (next_phase_ != Question::kConfirm || found == options_.clients.end() ||
          *found != client || !masked_.emplace(index, sum).second) {
        throw Refusal("the server asked for a masked value out of its turn");
      }
    }
    AddMasks(options_.is_site ? MasksAtSite(index) : MasksOf(index), circle_->digest(), sum, words);
  }

 private:
  void Advertise(v1::SumAnswer& answer) {
    v1::SumAdvert advert;
    advert.set_key(box_key_.PublicPart());
    for (const Secrets& each : secrets_) {
      v1::SumAdvert::Participant& participant = *advert.add_participants();
      participant.set_key(KeyOf(each.key).PublicPart());
      participant.set_seed_digest(DigestOf(each.own_mask));
    }
    advert.mutable_terms()->insert(options_.terms.begin(), options_.terms.end());
    DescribeClients(advert);
    advert.set_is_site(options_.is_site);
    advert.set_min_sites(options_.min_sites);
    advert.set_min_rows(options_.min_rows_in_sum);
    advert_ = advert.SerializeAsString();
    *answer.mutable_statement() = signer_.Sign(kAdvert, advert_);
  }

  void DescribeClients(v1::SumAdvert& advert) const {
    std::vector<int64_t> places;
    absl::Cord names;
    for (const auto& [place, name] : options_.clients) {
      places.push_back(place);
      names.Append(absl::StrCat(name.size(), ":", name));
    }
    advert.set_clients_digest(Sha256(absl::Cord(absl::StrJoin(places, " "))));
    if (const std::optional<Credentials>& own = options_.trust.credentials)
      advert.set_names_digest(DeriveKey(own->key, Sha256(names), "the clients of a secure sum"));
  }

  void Share(const Question::Share& roster, v1::SumAnswer& answer) {
    const Circle& circle = circle_.emplace(roster);
    for (int member = 0; member < circle.members(); ++member) {
      Admit(member, roster.roster(member));
      if (roster.roster(member).body() == advert_) self_ = member;
    }
    if (self_ < 0) throw Refusal("the roster of the secure sum lacks this worker");
    CheckSize(Members(circle.members(), true), "the roster has");
    std::vector<std::string> boxes(circle.members(), CappedRows());
    for (const int participant : circle.ParticipantsOf(self_)) {
      const std::vector<int> holders = circle.HoldersOf(participant);
      const auto split = [&](const Seed& secret) {
        return Split(secret, static_cast<int>(holders.size()), static_cast<int>(circle.threshold()),
                     randomness_);
      };
      const Secrets& own = secrets_[participant - circle.ParticipantsOf(self_).front()];
      const std::vector<Seed> of_mask = split(own.own_mask), of_key = split(own.key);
      for (size_t i = 0; i < holders.size(); ++i)
        absl::StrAppend(&boxes[circle.MemberOf(holders[i])], BytesOf(of_mask[i]),
                        BytesOf(of_key[i]));
    }
    for (int member = 0; member < circle.members(); ++member) {
      BoxCipher(self_, member, RecordCipher::Use::kSeal).Seal(boxes[member]);
      answer.add_boxes(std::move(boxes[member]));
    }
  }

  // The start of each box. Its length does not depend on the counts.
  std::string CappedRows() const {
    std::string bytes;
    for (const int64_t rows : options_.rows) {
      const int64_t capped = std::min(rows, circle_->min_rows());
      bytes.append(reinterpret_cast<const char*>(&capped), sizeof(capped));
    }
    return bytes;
  }

  void Admit(int member, const v1::Signed& statement) {
    const v1::SumAdvert& advert = circle_->adverts()[member];
    const std::string key = signer_.Verify(kAdvert, statement, Role::kWorker, NameOf(member));
    // Without this check, one worker could hold enough shares to recover another's secrets.
    if (options_.is_site &&
        (advert.participants_size() > 1 || (!key.empty() && std::ranges::count(keys_, key) > 0)))
      throw Refusal(NameOf(member), " poses as more than one site");
    keys_.push_back(key);
    for (const auto& [name, value] : options_.terms) {
      const auto theirs = advert.terms().find(name);
      if (theirs == advert.terms().end() || theirs->second != value)
        throw Refusal("this worker and ", NameOf(member), " differ in ", name);
    }
    box_secrets_.push_back(box_key_.SecretWith(advert.key()));
  }

  void CheckSize(const Members& members, std::string_view subject) const {
    const int count = circle_->CountParticipants(members);
    const std::string has =
        absl::StrCat(subject, " ", Count(count, options_.is_site ? "site" : "client"));
    if (count < circle_->min_sites()) {
      throw Refusal(has, ", and ", WhoAsks(options_.min_sites, circle_->min_sites()),
                    " policy (min_sites) asks for ", circle_->min_sites())
          .Help("with a quorum of that many sites, a job waits for them");
    }
    const int64_t needed = std::max<int64_t>(2, Threshold(circle_->participants()));
    if (count < needed) throw Refusal(has, ", and the secure sum needs ", needed);
  }

  // The message is the same whatever the total is, since the server reads it.
  void CheckRows() const {
    const int64_t least = circle_->min_rows();
    for (size_t dataset = 0; dataset < options_.rows.size(); ++dataset) {
      int64_t total = 0;
      for (int member = 0; member < circle_->members(); ++member) {
        if (survivors_[member])
          total += std::clamp<int64_t>(rows_[member][dataset], 0, least - total);
      }
      if (total == 0 || total == least) continue;
      throw Refusal("the sites together have fewer than ", Count(least, "row"),
                    " of a dataset in the sum, which ", WhoAsks(options_.min_rows_in_sum, least),
                    " policy (min_cell) does not allow")
          .Help(
              "run the job on more sites or more clients; where a dataset has a 'unit', the units "
              "count");
    }
  }

  RecordCipher BoxCipher(int from, int to, RecordCipher::Use use) const {
    return {DeriveKey(box_secrets_[from == self_ ? to : from], circle_->digest(),
                      absl::StrCat("box ", from, " ", to)),
            use};
  }

  template <typename Numbers>
  Members Listed(const Numbers& numbers) const {
    Members members(circle_->members());
    for (const uint32_t member : numbers) {
      if (member >= members.size()) throw Refusal("the secure sum has no member ", member);
      members[member] = true;
    }
    if (!members[self_]) throw Refusal("the server has left this worker out of the secure sum");
    return members;
  }

  void Receive(const Question::Receive& delivery) {
    std::vector<uint32_t> senders;
    for (const auto& [sender, box] : delivery.boxes()) senders.push_back(sender);
    senders_ = Listed(senders);
    CheckSize(senders_, "shares came from");
    CheckHolders(senders_);
    rows_.resize(circle_->members());
    std::ranges::sort(senders);
    for (const uint32_t sender : senders)
      Open(static_cast<int>(sender), delivery.boxes().at(sender));
  }

  void Open(int sender, std::string box) {
    const bool is_whole = BoxCipher(sender, self_, RecordCipher::Use::kOpen).Open(box);
    std::vector<int> owners;
    for (const int participant : circle_->ParticipantsOf(sender)) {
      for (const int holder : circle_->HoldersOf(participant)) {
        if (circle_->MemberOf(holder) == self_) owners.push_back(participant);
      }
    }
    const size_t datasets = options_.rows.size();
    if (!is_whole || box.size() != datasets * sizeof(int64_t) + owners.size() * sizeof(Secrets))
      throw Refusal("the shares from ", NameOf(sender), " were changed on their way");
    const char* next = box.data();
    const auto read = [&next](auto& value) {
      std::memcpy(&value, next, sizeof(value));
      next += sizeof(value);
    };
    for (size_t i = 0; i < datasets; ++i) read(rows_[sender].emplace_back());
    for (size_t i = 0; i < owners.size(); ++i) read(held_.emplace_back(sender, Secrets()).second);
  }

  void CheckHolders(const Members& members) const {
    if (!circle_->HaveHolders(members, members))
      throw Refusal("a client has too few neighbours left to be hidden among them");
  }

  std::vector<secure_sum::Mask> MasksOf(int index) const {
    const int participant = circle_->ParticipantsOf(self_)[index];
    const EphemeralKey key = KeyOf(secrets_[index].key);
    std::vector<secure_sum::Mask> masks = {{std::string(BytesOf(secrets_[index].own_mask))}};
    for (const int other : circle_->HoldersOf(participant)) {
      if (other != participant && senders_[circle_->MemberOf(other)])
        masks.push_back(PairMask(key, participant, other, circle_->AdvertOf(other).key()));
    }
    return masks;
  }

  // A site's first client carries the site's masks. Each client also has a mask in common with the
  // next one. Those are never opened, and cancel only over the whole site, so a single subround
  // reveals nothing.
  std::vector<secure_sum::Mask> MasksAtSite(int index) const {
    std::vector<secure_sum::Mask> masks;
    if (index == 0) masks = MasksOf(0);
    if (index > 0) masks.push_back({absl::StrCat(site_secret_, index - 1), true});
    if (index + 1 < std::ssize(options_.clients))
      masks.push_back({absl::StrCat(site_secret_, index)});
    return masks;
  }

  void Confirm(const Question::Confirm& list, v1::SumAnswer& answer) {
    survivors_ = Listed(list.survivors());
    verdict_ = circle_->digest();
    for (int member = 0; member < circle_->members(); ++member) {
      if (survivors_[member] && !senders_[member])
        throw Refusal(NameOf(member), " is listed as a survivor, but sent no shares");
      verdict_ += survivors_[member] ? 's' : senders_[member] ? 'd' : '-';
    }
    verdict_ = Sha256(absl::Cord(verdict_));
    CheckSize(survivors_, "the sum is of");
    CheckHolders(survivors_);
    CheckRows();
    *answer.mutable_statement() = signer_.Sign(kSurvivors, verdict_);
  }

  // Each member signs one list, so no two lists can both have a threshold of signatures.
  void Unmask(const Question::Unmask& proof, v1::SumAnswer& answer) const {
    Members confirmed(circle_->members());
    for (const auto& [number, statement] : proof.confirmations()) {
      const auto member = static_cast<int>(number);
      if (number >= confirmed.size() || statement.body() != verdict_ ||
          signer_.Verify(kSurvivors, statement, Role::kWorker, NameOf(member)) != keys_[member])
        throw Refusal(NameOf(member), " did not confirm the same list of survivors");
      confirmed[member] = true;
    }
    const int count = circle_->CountParticipants(confirmed);
    if (count < std::max(Threshold(circle_->participants()), circle_->min_sites())) {
      throw Refusal("only ", count, " of ", circle_->participants(),
                    " confirmed the list of survivors");
    }
    if (options_.before_unmasking) options_.before_unmasking(SurvivorsDigest());
    for (const auto& [member, shares] : held_) {
      for (const uint64_t word : survivors_[member] ? shares.own_mask : shares.key)
        answer.add_shares(word);
    }
  }

  // The result is the same if another attempt has the same clients. It starts with a digest of
  // their places. The server chooses those, so a digest of whose clients they are follows.
  std::string SurvivorsDigest() const {
    std::vector<std::string> places, owners;
    for (int member = 0; member < circle_->members(); ++member) {
      if (!survivors_[member]) continue;
      const v1::SumAdvert& advert = circle_->adverts()[member];
      places.push_back(advert.clients_digest());
      owners.push_back(keys_[member] + Sha256(absl::Cord(advert.names_digest())));
    }
    return DigestInAnyOrder(std::move(places)) + DigestInAnyOrder(std::move(owners));
  }

  Options options_;
  const Signer signer_;
  const EphemeralKey box_key_;
  const std::string site_secret_ = NewKey();
  KeyStream randomness_;
  std::vector<Secrets> secrets_;  // The secrets of this member's participants.

  // The mutex orders the phases. What a phase has set does not change afterwards.
  absl::Mutex mutex_;
  int next_phase_ ABSL_GUARDED_BY(mutex_) = Question::kAdvertise;
  absl::flat_hash_set<std::pair<int64_t, int64_t>> masked_ ABSL_GUARDED_BY(mutex_);

  std::string advert_;
  std::optional<Circle> circle_;
  int self_ = -1;
  std::vector<std::string> keys_;  // The fingerprint of each member's key.
  std::vector<std::string> box_secrets_;
  Members senders_;
  std::vector<std::vector<int64_t>> rows_;     // The capped counts, by sender and then by dataset.
  std::vector<std::pair<int, Secrets>> held_;  // The shares held, each with its sender.
  Members survivors_;
  std::string verdict_;
};

Member::Member(Options options) : state_(std::make_unique<State>(std::move(options))) {}
Member::~Member() = default;

std::string Member::Answer(std::string_view question) {
  Question parsed;
  if (!parsed.ParseFromString(question)) throw Refusal("the server's question cannot be read");
  return state_->Answer(parsed).SerializeAsString();
}

void Member::Mask(const Client& client, int64_t sum, const Words& words) {
  state_->Mask(client, sum, words);
}

}  // namespace tributary::secure_sum
