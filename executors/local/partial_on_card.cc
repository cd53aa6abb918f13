#include "executors/local/partial_on_card.h"

#include <utility>

#include "executors/cuda/engine.h"
#include "executors/cuda/side_by_side.h"
#include "tensor/core_functions.h"

namespace tributary {

const LocalFunction& PartialsOnCard::TestFor(const std::vector<TensorSpec>& specs) {
  std::vector<std::pair<DType, int>> key;
  key.reserve(specs.size());
  for (const TensorSpec& spec : specs) key.emplace_back(spec.dtype, spec.rank());
  const absl::MutexLock lock(mutex_);
  if (const auto found = tests_.find(key); found != tests_.end()) return found->second;
  const auto count_others = [](const Tensors& arrays) {
    Tensor count = 0;
    for (const Tensor& x : arrays) count = count + Sum(LogicalNot(IsFinite(x)));
    return Tensors{count};
  };
  return tests_.emplace(key, cuda::TraceCode(specs, count_others)).first->second;
}

void PartialsOnCard::Settle(Value& partial, const Context& context) {
  Value arrays;
  std::vector<TensorSpec> specs;
  for (const Leaf& leaf : partial) {
    const Tensor& x = leaf.tensor;
    if (!x.defined() || x.device() != "cuda" || x.rank() == 0 || !IsFloating(x.dtype())) continue;
    arrays.push_back(leaf);
    specs.push_back({x.dtype(), Dims(x.rank(), kUnknown)});
  }
  // The count travels with the partial's scalars.
  partial.push_back(arrays.empty() ? Leaf{0} : TestFor(specs).Call(std::move(arrays), context)[0]);
  context.card->ScalarsToHost(partial);
  const bool is_finite = partial.back().tensor.As<int64_t>() == 0;
  partial.pop_back();
  if (!is_finite) return context.card->ToHost(partial);
  for (const Leaf& leaf : partial) {
    if (leaf.tensor.defined() && leaf.tensor.device() == "cuda") leaf.tensor.MarkFinite();
  }
}

}  // namespace tributary
