#include "secure/aggregation/circle.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/random.h"
#include "base/sha256.h"

namespace tributary::secure_sum {

// The formula passes through the counts that Google's federated-compute uses when 5% are corrupt:
// 28 for 100 participants, 72 for 1,000 and 86 for 10,000. They hold only against a server that
// follows the protocol, so sites never use them.
int NeighbourCount(int64_t participants) {
  const double decades = std::log10(static_cast<double>(std::max<int64_t>(participants, 100)));
  const double each_side = decades < 3 ? 14 + 22 * (decades - 2) : 36 + 7 * (decades - 3);
  return static_cast<int>(std::min<int64_t>(2 * std::lround(each_side), participants - 1));
}

Circle::Circle(const v1::SumQuestion::Share& roster) {
  absl::Cord digests;
  for (const v1::Signed& statement : roster.roster()) {
    v1::SumAdvert& advert = adverts_.emplace_back();
    if (!advert.ParseFromString(statement.body()) || advert.participants().empty())
      throw Error(kCode, "the roster has something else than an advert");
    member_of_.insert(member_of_.end(), advert.participants_size(), members() - 1);
    first_.push_back(static_cast<int>(member_of_.size()));
    digests.Append(Sha256(absl::Cord(statement.body())));
    min_sites_ = std::max(min_sites_, advert.min_sites());
    min_rows_ = std::max(min_rows_, advert.min_rows());
  }
  digest_ = Sha256(digests);
  const bool has_site = std::ranges::any_of(adverts_, &v1::SumAdvert::is_site);
  neighbours_ = has_site ? participants() - 1 : NeighbourCount(participants());
  // A site helps to unmask only one sum of a round. Since min_sites of them must help, one that is
  // above half of all sites rules out a second sum, even over a roster that the server has cut
  // short.
  threshold_ = std::max(Threshold(neighbours_ + 1), has_site ? min_sites_ : 0);
  order_.resize(participants());
  std::iota(order_.begin(), order_.end(), 0);
  RandomStream(FoldKey(0, digest_)).Shuffle(std::span(order_));
  position_.resize(participants());
  for (int i = 0; i < participants(); ++i) position_[order_[i]] = i;
}

const v1::SumAdvert::Participant& Circle::AdvertOf(int participant) const {
  const int member = MemberOf(participant);
  return adverts_[member].participants(participant - first_[member]);
}

std::vector<int> Circle::HoldersOf(int participant) const {
  std::vector<int> holders(neighbours_ + 1);
  const int start = position_[participant] + participants() - neighbours_ / 2;
  for (int i = 0; i <= neighbours_; ++i) holders[i] = order_[(start + i) % participants()];
  std::ranges::sort(holders);
  return holders;
}

int Circle::CountParticipants(const Members& members) const {
  return static_cast<int>(
      std::ranges::count_if(member_of_, [&](int member) { return members[member]; }));
}

bool Circle::HaveHolders(const Members& owners, const Members& members) const {
  const auto is_there = [&](int holder) { return members[MemberOf(holder)]; };
  return std::ranges::all_of(order_, [&](int participant) {
    return !owners[MemberOf(participant)] ||
           std::ranges::count_if(HoldersOf(participant), is_there) >= threshold();
  });
}

}  // namespace tributary::secure_sum
