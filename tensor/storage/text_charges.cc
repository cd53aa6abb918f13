#include "tensor/storage/text_charges.h"

#include <cstdint>
#include <map>

#include "absl/base/no_destructor.h"
#include "absl/synchronization/mutex.h"
#include "tensor/storage/memory_budget.h"

namespace tributary {
namespace {

// Less text than this is not worth an entry.
constexpr int64_t kLeastBytes = 256;

struct Charges {
  static Charges& Get() {
    static absl::NoDestructor<Charges> charges;
    return *charges;
  }

  absl::Mutex mutex;
  std::map<const std::string*, MemoryBudget::Charge> by_first_element ABSL_GUARDED_BY(mutex);
};

}  // namespace

void ChargeText(std::span<const std::string> elements) {
  ReleaseText(elements);
  int64_t bytes = 0;
  for (const std::string& text : elements) bytes += std::ssize(text);
  if (bytes < kLeastBytes) return;
  Charges& charges = Charges::Get();
  const absl::MutexLock lock(charges.mutex);
  charges.by_first_element.try_emplace(elements.data(), bytes);
}

void ReleaseText(std::span<const std::string> elements) {
  Charges& charges = Charges::Get();
  const absl::MutexLock lock(charges.mutex);
  auto& all = charges.by_first_element;
  all.erase(all.lower_bound(elements.data()), all.lower_bound(elements.data() + elements.size()));
}

}  // namespace tributary
