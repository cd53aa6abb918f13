#include "executors/cuda/plan_cache.h"

#include <iterator>
#include <utility>

namespace tributary::cuda {
namespace {

// Evaluation has a plan for each size of a last batch.
constexpr size_t kMaxPlansOfSegment = 512;

}  // namespace

std::shared_ptr<const Plan> PlanCache::Find(const plan::Segment& segment,
                                            std::span<const Leaf> registers,
                                            absl::FunctionRef<std::shared_ptr<const Plan>()> make) {
  const auto [known, is_new] = segments_.try_emplace(&segment);
  Plans& plans = known->second;
  if (is_new) plans.is_indexed = FindIndexedInputs(segment);
  const auto input = [&](size_t i) -> const Tensor& {
    return registers[segment.inputs[i].source].tensor;
  };
  key_.clear();
  for (const int i : segment.open_inputs)
    key_.insert(key_.end(), input(i).dims().begin() + plans.is_indexed[i], input(i).dims().end());
  for (const int i : segment.sizing_inputs) key_.push_back(*input(i).data<int64_t>());
  for (size_t i = 0; i < segment.inputs.size(); ++i) {
    if (input(i).rank() == 0 && !input(i).is_dense()) key_.push_back(static_cast<int64_t>(i));
  }
  if (const auto found = plans.by_inputs.find(key_); found != plans.by_inputs.end())
    return found->second;
  std::shared_ptr<const Plan> plan = make();
  if (plans.by_inputs.size() == kMaxPlansOfSegment)
    plans.by_inputs.erase(std::next(plans.by_inputs.begin(), ++plans.dropped % kMaxPlansOfSegment));
  return plans.by_inputs[key_] = std::move(plan);
}

}  // namespace tributary::cuda
