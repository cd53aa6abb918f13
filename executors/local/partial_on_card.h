#ifndef TRIBUTARY_EXECUTORS_LOCAL_PARTIAL_ON_CARD_H_
#define TRIBUTARY_EXECUTORS_LOCAL_PARTIAL_ON_CARD_H_

#include <map>

#include "absl/synchronization/mutex.h"
#include "compiler/ir/type.h"
#include "executors/cpu/local_function.h"

namespace tributary {

// Lets a simulation merge its partials on the card where they were computed. Thread-safe.
class PartialsOnCard {
 public:
  // Brings to the host all of a partial that the server has to look into. What stays on the card is
  // marked as finite, so that the search for NaN passes over it. It must run in a lane.
  void Settle(Value& partial, const Context& context);

 private:
  const LocalFunction& TestFor(const std::vector<TensorSpec>& specs);

  absl::Mutex mutex_;
  // Each gives zero if all its arguments are finite. The key has their dtypes and ranks.
  std::map<std::vector<std::pair<DType, int>>, LocalFunction> tests_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_PARTIAL_ON_CARD_H_
