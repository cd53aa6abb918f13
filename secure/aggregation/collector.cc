#include "secure/aggregation/collector.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "secure/aggregation/circle.h"
#include "secure/aggregation/masks.h"

namespace tributary::secure_sum {

// A member has two numbers. `member` is the caller's, among all members. `index` is its position in
// the roster, which has only the members that advertised.
class Collector::State {
 public:
  State(std::vector<int64_t> participants, std::string noun)
      : participants_(std::move(participants)),
        noun_(std::move(noun)),
        present_(participants_.size(), true),
        answers_(participants_.size()),
        roster_index_(participants_.size(), -1) {}

  Phase phase() const { return phase_; }
  bool IsPresent(int member) const { return present_[member]; }

  v1::SumQuestion Question(int member) const {
    v1::SumQuestion question = common_;
    if (phase_ == Phase::kAdvertise) question.mutable_advertise();
    for (int sender = 0; phase_ == Phase::kReceive && sender < circle_->members(); ++sender) {
      if (senders_[sender])
        (*question.mutable_receive()->mutable_boxes())[sender] =
            boxes_[sender].boxes(roster_index_[member]);
    }
    return question;
  }

  absl::Status Accept(int member, std::string_view bytes) {
    v1::SumAnswer answer;
    if (!answer.ParseFromString(bytes) || !Fits(member, answer))
      return absl::UnavailableError("its answer in a secure sum has the wrong form");
    answers_[member] = std::move(answer);
    return absl::OkStatus();
  }

  absl::Status Advance() {
    for (size_t member = 0; member < present_.size(); ++member)
      present_[member] = answers_[member].has_value();
    common_.Clear();
    if (phase_ == Phase::kAdvertise) Enrol();
    TRIB_RETURN_IF_ERROR(CheckThreshold());
    if (phase_ == Phase::kShare) senders_ = Present();
    if (phase_ > Phase::kAdvertise && !circle_->HaveHolders(senders_, Present()))
      return absl::UnavailableError("too many neighbours of one " + noun_ + " left a secure sum");
    if (phase_ == Phase::kUpload) survivors_ = Present();
    boxes_.assign(phase_ == Phase::kShare ? circle_->members() : 0, {});
    for (size_t member = 0; member < present_.size(); ++member) {
      if (present_[member]) PassOn(roster_index_[member], *answers_[member]);
    }
    if (phase_ == Phase::kUnmask) TRIB_RETURN_IF_ERROR(Catch(kFailed, [this] { Recover(); }));
    answers_.assign(answers_.size(), std::nullopt);
    phase_ = static_cast<Phase>(static_cast<int>(phase_) + 1);
    return absl::OkStatus();
  }

  void Unmask(int64_t sum, const Words& words) const {
    AddMasks(corrections_, circle_->digest(), sum, words);
  }

 private:
  bool Fits(int member, const v1::SumAnswer& answer) const {
    if (phase_ == Phase::kShare) return answer.boxes_size() == circle_->members();
    if (phase_ == Phase::kUnmask)
      return answer.shares_size() == SharesAt(roster_index_[member]) * std::ssize(Seed());
    v1::SumAdvert advert;
    return phase_ != Phase::kAdvertise || (advert.ParseFromString(answer.statement().body()) &&
                                           advert.participants_size() == participants_[member]);
  }

  // Counts the shares that a member holds. A holds shares of B if and only if B holds shares of A.
  int64_t SharesAt(int index) const {
    int64_t count = 0;
    for (const int holder : circle_->ParticipantsOf(index)) {
      count += std::ranges::count_if(circle_->HoldersOf(holder),
                                     [&](int owner) { return senders_[circle_->MemberOf(owner)]; });
    }
    return count;
  }

  absl::Status CheckThreshold() const {
    const int64_t all = std::reduce(participants_.begin(), participants_.end());
    int64_t left = 0;
    for (size_t member = 0; member < present_.size(); ++member)
      left += present_[member] ? participants_[member] : 0;
    if (all < 2)
      return Failed("a secure sum of one ", noun_, " would show that ", noun_, "'s value");
    // If there never were enough members for their minimum, it is for them to refuse.
    const int64_t needed = std::max(Threshold(all), std::min(circle_->min_sites(), all));
    if (left >= needed) return absl::OkStatus();
    return absl::UnavailableError(absl::StrCat("a secure sum of ", Count(all, noun_), " has ", left,
                                               " left, below its threshold of ", needed,
                                               ", and stays masked"));
  }

  void Enrol() {
    v1::SumQuestion::Share& share = *common_.mutable_share();
    for (size_t member = 0; member < present_.size(); ++member) {
      if (!present_[member]) continue;
      roster_index_[member] = share.roster_size();
      *share.add_roster() = answers_[member]->statement();
    }
    circle_.emplace(share);
  }

  // Returns the members that are still present, by their index in the roster.
  Members Present() const {
    Members members(circle_->members());
    for (size_t member = 0; member < present_.size(); ++member) {
      if (present_[member]) members[roster_index_[member]] = true;
    }
    return members;
  }

  // Keeps the part of an answer that the next question needs.
  void PassOn(int index, v1::SumAnswer& answer) {
    if (phase_ == Phase::kUpload) common_.mutable_confirm()->add_survivors(index);
    if (phase_ == Phase::kConfirm)
      (*common_.mutable_unmask()->mutable_confirmations())[index] = answer.statement();
    if (phase_ == Phase::kShare) boxes_[index] = std::move(answer);
  }

  void Recover() {
    std::vector<const uint64_t*> next(circle_->members());
    for (size_t member = 0; member < present_.size(); ++member) {
      if (present_[member]) next[roster_index_[member]] = answers_[member]->shares().data();
    }
    for (int participant = 0; participant < circle_->participants(); ++participant) {
      if (!senders_[circle_->MemberOf(participant)]) continue;
      const std::vector<int> holders = circle_->HoldersOf(participant);
      std::vector<Share> shares;
      for (int i = 0; i < std::ssize(holders); ++i) {
        const uint64_t*& words = next[circle_->MemberOf(holders[i])];
        if (words == nullptr) continue;
        for (uint64_t& word : shares.emplace_back(i).value) word = *words++;
      }
      Correct(participant, holders, Combine(std::span(shares).first(circle_->threshold())));
    }
  }

  // Removes a survivor's own mask. For a participant that dropped out, adds the masks that it would
  // have added, which cancel those that the survivors have in common with it.
  void Correct(int participant, const std::vector<int>& holders, const Seed& secret) {
    const v1::SumAdvert::Participant& advert = circle_->AdvertOf(participant);
    const auto has_survived = [this](int who) { return survivors_[circle_->MemberOf(who)]; };
    if (has_survived(participant) ? DigestOf(secret) != advert.seed_digest()
                                  : KeyOf(secret).PublicPart() != advert.key())
      throw Error(kCode, "a worker gave false shares, so the sum cannot be unmasked");
    if (has_survived(participant))
      return corrections_.push_back({std::string(BytesOf(secret)), true});
    const EphemeralKey key = KeyOf(secret);
    for (const int other : holders) {
      if (has_survived(other))
        corrections_.push_back(PairMask(key, participant, other, circle_->AdvertOf(other).key()));
    }
  }

  const std::vector<int64_t> participants_;
  const std::string noun_;
  Phase phase_ = Phase::kAdvertise;
  std::vector<bool> present_;
  std::vector<std::optional<v1::SumAnswer>> answers_;  // The answers in this phase.
  std::vector<int> roster_index_;                      // Each member's number in the roster.
  v1::SumQuestion common_;                             // What every member is asked in this phase.
  std::optional<Circle> circle_;
  std::vector<v1::SumAnswer> boxes_;  // By index in the roster.
  Members senders_;
  Members survivors_;
  std::vector<Mask> corrections_;
};

Collector::Collector(std::vector<int64_t> participants, std::string noun)
    : state_(std::make_unique<State>(std::move(participants), std::move(noun))) {}
Collector::~Collector() = default;

Collector::Phase Collector::phase() const { return state_->phase(); }
bool Collector::IsPresent(int member) const { return state_->IsPresent(member); }
std::string Collector::Question(int member) const {
  return state_->Question(member).SerializeAsString();
}
absl::Status Collector::Accept(int member, std::string_view answer) {
  return state_->Accept(member, answer);
}
absl::Status Collector::Advance() { return state_->Advance(); }
void Collector::Unmask(int64_t sum, const Words& words) const { state_->Unmask(sum, words); }

}  // namespace tributary::secure_sum
