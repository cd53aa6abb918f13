#ifndef TRIBUTARY_SECURE_AGGREGATION_CIRCLE_H_
#define TRIBUTARY_SECURE_AGGREGATION_CIRCLE_H_

#include <cstdint>
#include <ranges>
#include <string>
#include <vector>

#include "proto/secure_sum.pb.h"

// proto/secure_sum.proto describes the secure sum protocol, and defines the terms used here.
namespace tributary::secure_sum {

// The code of the Errors that a secure sum throws.
inline constexpr const char* kCode = "secure-sum";

// How many of `count` must agree: three fifths. Any two such groups have a fifth in common, so they
// share an honest participant as long as fewer than a fifth collude with the server.
constexpr int64_t Threshold(int64_t count) { return (count * 3 + 4) / 5; }

// How many neighbours each participant of a simulation or a pool has. In a small sum, all the
// others are neighbours. In a large one, the number grows with the logarithm of `participants`.
int NeighbourCount(int64_t participants);

// A set of a roster's members, as one flag for each.
using Members = std::vector<bool>;

// The participants of one secure sum, arranged in a circle that decides who is whose neighbour. The
// server and every member derive the same circle from the roster. If the roster has a site,
// everyone is everyone's neighbour, so the server gains nothing by choosing the roster's order.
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

  // Lists who holds shares of a participant's secrets: itself and its neighbours, in order.
  std::vector<int> HoldersOf(int participant) const;
  // How many holders are needed to reconstruct a participant's secrets.
  int64_t threshold() const { return threshold_; }

  // These are the largest minimums that any member has advertised.
  int64_t min_sites() const { return min_sites_; }
  int64_t min_rows() const { return min_rows_; }

  int CountParticipants(const Members& members) const;
  // Whether each participant of `owners` has at least threshold() holders among `members`.
  bool HaveHolders(const Members& owners, const Members& members) const;

 private:
  std::vector<v1::SumAdvert> adverts_;
  std::string digest_;
  std::vector<int> first_ = {0};  // The first participant of each member.
  std::vector<int> member_of_;
  std::vector<int> order_;     // The participants in their order around the circle.
  std::vector<int> position_;  // The position of each participant in `order_`.
  int neighbours_ = 0;
  int64_t threshold_ = 0;
  int64_t min_sites_ = 0;
  int64_t min_rows_ = 0;
};

}  // namespace tributary::secure_sum

#endif  // TRIBUTARY_SECURE_AGGREGATION_CIRCLE_H_
