#ifndef TRIBUTARY_SECURE_AGGREGATION_CIRCLE_H_
#define TRIBUTARY_SECURE_AGGREGATION_CIRCLE_H_

#include <cstdint>
#include <ranges>
#include <string>
#include <vector>

#include "proto/secure_sum.pb.h"

// proto/secure_sum.proto describes the protocol, and says what the words mean.
namespace tributary::secure_sum {

// The code of its Errors.
inline constexpr const char* kCode = "secure-sum";

// How many of `count` must agree: more than half of them and one in twenty, who may be corrupt.
constexpr int64_t Threshold(int64_t count) { return count * 11 / 20 + 1; }

// All the others if they are few, and else a number that grows with the logarithm.
int NeighbourCount(int64_t participants);

// Whether each member of a roster is in some set.
using Members = std::vector<bool>;

// Who takes part in one secure sum, and who neighbours whom. All derive it from the roster.
class Circle {
 public:
  // Throws unless each statement is an advert. It checks no signature.
  explicit Circle(const v1::SumQuestion::Share& roster);

  const std::string& digest() const { return digest_; }
  const std::vector<v1::SumAdvert>& adverts() const { return adverts_; }
  int members() const { return static_cast<int>(adverts_.size()); }
  int participants() const { return first_.back(); }

  int MemberOf(int participant) const { return member_of_[participant]; }
  auto ParticipantsOf(int member) const {
    return std::views::iota(first_[member], first_[member + 1]);
  }
  const v1::SumAdvert::Participant& AdvertOf(int participant) const;

  // Itself and its neighbours, in order.
  std::vector<int> HoldersOf(int participant) const;
  // How many of those can give its secrets.
  int threshold() const { return static_cast<int>(Threshold(neighbours_ + 1)); }

  int CountParticipants(const Members& members) const;
  // Whether each participant of `owners` has a threshold of its holders at `members`. If so, no gap
  // in the circle is wide enough to cut off some of them, whose sum would then be open.
  bool HaveHolders(const Members& owners, const Members& members) const;

 private:
  std::vector<v1::SumAdvert> adverts_;
  std::string digest_;
  std::vector<int> first_ = {0};  // By member.
  std::vector<int> member_of_;
  std::vector<int> order_;     // Of the participants around the circle.
  std::vector<int> position_;  // Its inverse.
  int neighbours_ = 0;
};

}  // namespace tributary::secure_sum

#endif  // TRIBUTARY_SECURE_AGGREGATION_CIRCLE_H_
