#include "tensor/ops/kernel_cache.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "tensor/dispatch.h"

namespace tributary {
namespace {

constexpr size_t kMaxSites = 1024;
// A site with more operands is rarely met twice, and its kernel is large.
constexpr size_t kMaxOperands = 16;

struct Prepared {
  Prepared(const Op& op, const OpSite& site)
      : result(site.result), kernel(IsView(op, site) ? Kernel() : MakeKernel(op, site)) {}

  Tensor Run(const Tensors& operands) const {
    if (!kernel.run) return operands[0].View(result);
    Tensor output = Tensor::Allocate(result);
    const auto bytes = static_cast<int64_t>(kernel.scratch_bytes);
    Tensor scratch = bytes > 0 ? Tensor::Allocate({DType::kUint8, {bytes}}) : Tensor();
    absl::InlinedVector<const void*, 4> inputs;
    for (const Tensor& operand : operands) inputs.push_back(operand.data());
    kernel.run({inputs.data(), output.mutable_data(),
                bytes > 0 ? scratch.mutable_data<std::byte>() : nullptr});
    return output;
  }

  TensorSpec result;
  Kernel kernel;  // Empty for a view.
};

// All that Resolve reads of the op and its operands, and the attributes.
using SiteKey = std::pair<absl::InlinedVector<int64_t, 16>, Attributes>;

SiteKey KeyOf(const Op& op, const Tensors& operands, const Attributes& attributes) {
  SiteKey key({reinterpret_cast<intptr_t>(&op)}, attributes);
  const size_t arrays = ArrayOperandCount(op, operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const TensorSpec& spec = operands[i].spec();
    key.first.push_back(spec.rank() << 16 | static_cast<int>(spec.dtype) << 1 | spec.weak);
    for (const int64_t dim : spec.dims) key.first.push_back(dim);
    if (i >= arrays && spec.is_scalar()) key.first.push_back(operands[i].As<int64_t>());
  }
  return key;
}

}  // namespace

Tensor RunKernel(const Op& op, const OpSite& site, const Tensors& operands) {
  return Prepared(op, site).Run(operands);
}

Tensor RunCached(const Op& op, const Tensors& operands, const Attributes& attributes) {
  if (operands.size() > kMaxOperands)
    return RunKernel(op, Resolve(op, operands, attributes), operands);
  thread_local absl::flat_hash_map<SiteKey, Prepared> sites;
  SiteKey key = KeyOf(op, operands, attributes);
  auto found = sites.find(key);
  if (found == sites.end()) {
    Prepared prepared(op, Resolve(op, operands, attributes));
    if (sites.size() == kMaxSites) sites.clear();
    found = sites.emplace(std::move(key), std::move(prepared)).first;
  }
  return found->second.Run(operands);
}

}  // namespace tributary
