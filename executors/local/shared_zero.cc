#include "executors/local/shared_zero.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>
#include <utility>

#include "base/huge_pages.h"
#include "compiler/ir/analysis.h"

namespace tributary {
namespace {

constexpr int64_t kLeastArrayBytes = 64 << 10;
constexpr int64_t kLeastTotalBytes = 4 << 20;

bool IsLargeArray(const Tensor& x) {
  return x.dtype() != DType::kString && x.size() * Width(x.dtype()) >= kLeastArrayBytes;
}

bool CanShare(const Leaf& leaf) {
  const Tensor& x = leaf.tensor;
  if (!x.defined() || !x.is_dense()) return false;
  return !IsLargeArray(x) || std::ranges::all_of(x.bytes(), [](char byte) { return byte == 0; });
}

std::shared_ptr<const void> MapZeros(size_t bytes) {
  void* const zeros = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (zeros == MAP_FAILED) throw std::bad_alloc();
  AskForHugePages(zeros, bytes);
  return {zeros, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

std::optional<Value> Share(Value zero) {
  if (!std::ranges::all_of(zero, CanShare)) return std::nullopt;
  size_t bytes = kLeastArrayBytes;
  for (const Leaf& leaf : zero) {
    if (IsLargeArray(leaf.tensor)) bytes = std::max(bytes, leaf.tensor.bytes().size());
  }
  const std::shared_ptr<const void> zeros = MapZeros(bytes);
  for (Leaf& leaf : zero) {
    Tensor& x = leaf.tensor;
    if (IsLargeArray(x))
      x = Tensor::FromMemory(x.dtype(), x.dims(), zeros.get(), zeros).View(x.spec());
  }
  return zero;
}

}  // namespace

bool SharedZero::IsLarge(const ir::Type& zero) {
  return ir::StaticBytes(zero).value_or(0) >= kLeastTotalBytes;
}

std::unique_ptr<SharedZero> SharedZero::For(const ir::Expr& zero) {
  const auto is_data = [](const ir::Expr& node) { return node.As<ir::Data>() != nullptr; };
  const bool is_worthwhile = IsLarge(zero.type()) && !zero.node().has_effect &&
                             ir::FreeVariables(zero).empty() && !ir::Contains(zero, is_data);
  return is_worthwhile ? std::make_unique<SharedZero>() : nullptr;
}

Value SharedZero::Get(absl::FunctionRef<Value()> compute) {
  std::call_once(once_, [&] { shared_ = Share(compute()); });
  return shared_ ? *shared_ : compute();
}

}  // namespace tributary
