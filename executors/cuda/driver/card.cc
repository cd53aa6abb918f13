#include "executors/cuda/driver/card.h"

#include <map>
#include <utility>

#include "base/error.h"
#include "base/options.h"
#include "base/spelling.h"
#include "base/status_macros.h"

namespace tributary::cuda {

absl::StatusOr<CardInfo> FindCard(int index) {
  TRIB_ASSIGN_OR_RETURN(const std::vector<CardInfo> cards, ListCards());
  if (index < std::ssize(cards)) return cards[index];
  return Refused(Option("device", absl::StrCat("cuda:", index)), " names no card: there ",
                 cards.size() == 1 ? "is " : "are ", Count(cards.size(), "card"),
                 " here, and the first is cuda:0");
}

Card::Card(int index, CardInfo info)
    : info_(std::move(info)), stream_(index), kernels_(stream_, info_.architecture) {
  const Hold hold(*this);
  transfers_ = std::make_unique<Transfers>(stream_, kernels_);
}

absl::StatusOr<Card*> Card::Open(int index) {
  static constinit absl::Mutex mutex(absl::kConstInit);
  static auto& opened = *new std::map<int, Card*>;
  const absl::MutexLock lock(mutex);
  if (const auto found = opened.find(index); found != opened.end()) return found->second;
  TRIB_ASSIGN_OR_RETURN(CardInfo info, FindCard(index));
  return Catch(kRefused, [&] { return opened[index] = new Card(index, std::move(info)); });
}

}  // namespace tributary::cuda
