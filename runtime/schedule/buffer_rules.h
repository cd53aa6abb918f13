#ifndef TRIBUTARY_RUNTIME_SCHEDULE_BUFFER_RULES_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_BUFFER_RULES_H_

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/random.h"
#include "runtime/job/job_spec.h"

namespace tributary {

// The numbers of an asynchronous run, which a simulation and a deployment both go by.
struct BufferRules {
  // Requires the option `buffer`.
  static BufferRules Of(const JobOptions& options, int64_t clients) {
    // The usual staleness is concurrency / buffer.
    constexpr int64_t kTimesUsual = 20, kLeast = 100;
    const int64_t buffer = options.buffer.value_or(1);
    const int64_t concurrency = std::min(options.concurrency.value_or(clients), clients);
    return {buffer, concurrency,
            options.max_staleness.value_or(std::max(kTimesUsual * concurrency / buffer, kLeast))};
  }

  int64_t buffer;
  int64_t concurrency;
  int64_t max_staleness;
};

// Removes one of `items`, each as likely as any other.
template <typename T>
T TakeAtRandom(std::vector<T>& items, RandomStream& stream) {
  std::swap(items[stream.Below(items.size())], items.back());
  T taken = std::move(items.back());
  items.pop_back();
  return taken;
}

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_BUFFER_RULES_H_
