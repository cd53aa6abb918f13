#include "base/core_turns.h"

#include "absl/time/clock.h"

namespace tributary {
namespace {

// A time slice must be long compared with the cost of refilling a core's caches.
constexpr absl::Duration kShare = absl::Milliseconds(20);

}  // namespace

CoreTurns::Turn::Turn(CoreTurns* turns) : turns_(turns) {
  if (turns_ == nullptr) return;
  turns_->Take();
  start_ = absl::Now();
}

CoreTurns::Turn::~Turn() {
  if (turns_ != nullptr) turns_->Give();
}

void CoreTurns::Turn::GiveWay() {
  if (absl::Now() - start_ < kShare) return;
  turns_->Give();
  turns_->Take();
  start_ = absl::Now();
}

void CoreTurns::IfFree(absl::FunctionRef<void()> work) {
  {
    const absl::MutexLock lock(mutex_);
    if (tickets_ >= admitted_) return;
    ++tickets_;
  }
  work();
  Give();
}

void CoreTurns::Take() {
  const absl::MutexLock lock(mutex_);
  const auto is_admitted = [this, ticket = tickets_++] { return ticket < admitted_; };
  if (is_admitted()) return;
  ++waiting_;
  mutex_.Await(absl::Condition(&is_admitted));
  --waiting_;
}

void CoreTurns::Give() {
  const absl::MutexLock lock(mutex_);
  ++admitted_;
}

}  // namespace tributary
