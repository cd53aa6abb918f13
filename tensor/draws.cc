#include "tensor/draws.h"

#include <atomic>
#include <utility>

#include "tensor/core_functions.h"

namespace tributary {
namespace {

constinit thread_local SeedGuard* innermost = nullptr;
constinit std::atomic<int64_t> unseeded_draws = 0;

}  // namespace

SeedGuard::SeedGuard(const Tensor& seed)
    : seed_(Strong(AsIndex(seed))), outer_(std::exchange(innermost, this)) {}

SeedGuard::~SeedGuard() { innermost = outer_; }

Key OrNext(const Key& key) {
  if (key.value.defined()) return key;
  return {innermost ? FoldKey(innermost->seed_, innermost->draws_++)
                    : FoldKey(Tensor::Scalar<int64_t>(0), unseeded_draws++)};
}

}  // namespace tributary
