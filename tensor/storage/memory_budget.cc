#include "tensor/storage/memory_budget.h"

#include <utility>

#include "base/byte_count.h"
#include "base/error.h"

namespace tributary {
namespace {

constinit thread_local const std::shared_ptr<MemoryBudget>* current = nullptr;

}  // namespace

MemoryBudget::Scope::Scope(const std::shared_ptr<MemoryBudget>& budget)
    : previous_(std::exchange(current, budget ? &budget : nullptr)) {}

MemoryBudget::Scope::~Scope() { current = previous_; }

MemoryBudget::Charge::Charge(int64_t bytes) : bytes_(bytes) {
  if (current == nullptr) return;
  MemoryBudget& budget = **current;
  budget.CheckFits(bytes);
  if (budget.used_.fetch_add(bytes) + bytes > budget.limit_) {
    budget.used_ -= bytes;
    budget.Refuse();
  }
  budget_ = *current;
}

void MemoryBudget::CheckFits(int64_t bytes) const {
  if (bytes > limit_) Refuse();
}

void MemoryBudget::Refuse() const {
  throw Error(kCode, "the job needs more memory than the ", FormatBytes(limit_), " of ", name_);
}

}  // namespace tributary
