#ifndef TRIBUTARY_EXECUTORS_CUDA_PLAN_CACHE_H_
#define TRIBUTARY_EXECUTORS_CUDA_PLAN_CACHE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "executors/cuda/plan.h"

namespace tributary::cuda {

// A bounded number of plans for each segment. One thread at a time may use it.
class PlanCache {
 public:
  // Returns the plan for the inputs now in `registers`, from `make` if it has none. Inputs that
  // differ only in the rows of an indexed array get the same plan.
  std::shared_ptr<const Plan> Find(const plan::Segment& segment, std::span<const Leaf> registers,
                                   absl::FunctionRef<std::shared_ptr<const Plan>()> make);

 private:
  struct Plans {
    std::vector<bool> is_indexed;  // By input.
    absl::flat_hash_map<std::vector<int64_t>, std::shared_ptr<const Plan>> by_inputs;
    size_t dropped = 0;
  };

  absl::flat_hash_map<const plan::Segment*, Plans> segments_;
  std::vector<int64_t> key_;
};

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_PLAN_CACHE_H_
