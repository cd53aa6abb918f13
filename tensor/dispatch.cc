#include "tensor/dispatch.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/error.h"
#include "tensor/functions.h"
#include "tensor/op_table.h"

namespace tributary {
namespace {

constinit thread_local Mode* current_mode = nullptr;

void Promote(Promotion promotion, std::span<Tensor> operands) {
  const size_t skipped = promotion == Promotion::kBranches;
  if (promotion == Promotion::kNone || operands.size() <= skipped) return;
  operands = operands.subspan(skipped);
  // So that `mask / 2` has the dtype of `mask / 2.0`.
  const TensorSpec python_float{.dtype = DType::kFloat64, .weak = true};
  const auto spec = [&](const Tensor& operand) -> const TensorSpec& {
    return promotion == Promotion::kFloating && operand.weak() ? python_float : operand.spec();
  };
  TensorSpec common = spec(operands[0]);
  for (const Tensor& operand : operands.subspan(1)) {
    const bool integers = IsInteger(common.dtype) && IsInteger(operand.dtype());
    common.dtype = promotion == Promotion::kComparison && integers
                       ? std::max(common.dtype, operand.dtype())
                       : CommonDType(common, spec(operand));
    common.weak &= operand.weak();
  }
  const bool counts =
      promotion == Promotion::kArithmetic || (promotion == Promotion::kRing && common.weak);
  if (counts && common.dtype == DType::kBool) {
    common.dtype = DType::kInt64;
  } else if (promotion == Promotion::kFloating) {
    common.dtype = FloatingDType(common.dtype);
  }
  for (Tensor& operand : operands) {
    if (operand.dtype() != common.dtype) operand = Cast(operand, common.dtype, common.weak);
  }
}

}  // namespace

Mode::Mode() : below_(std::exchange(current_mode, this)) {}

Mode::~Mode() { current_mode = below_; }

Tensors CallForAll(const Op& op, std::span<const Argument> arguments) {
  return op.primitive ? Tensors{Call(op, arguments)} : op.definition(arguments);
}

Tensor Call(const Op& op, std::span<const Argument> arguments) {
  if (!op.primitive) return op.definition(arguments).at(0);
  Tensors operands;
  Attributes attributes;
  for (const Argument& argument : arguments) {
    std::visit(
        [&]<typename T>(const T& value) {
          if constexpr (std::is_same_v<T, Tensor>) {
            operands.push_back(value);
          } else if constexpr (std::is_same_v<T, Key>) {
            operands.push_back(value.value);
          } else if constexpr (std::is_base_of_v<Tensors, T>) {
            operands.insert(operands.end(), value.begin(), value.end());
          } else if constexpr (std::is_constructible_v<Attribute, T>) {
            attributes.emplace_back(value);
          }
        },
        argument);
  }
  return Apply(op, std::move(operands), attributes);
}

Tensor Apply(const Op& op, Tensors operands, const Attributes& attributes) {
  const size_t arrays = std::min(ArrayOperandCount(op, operands.size()), operands.size());
  Promote(op.primitive->promotion, std::span(operands).first(arrays));
  Mode* const mode = current_mode;
  if (mode == nullptr) return RunKernel(op, Resolve(op, operands, attributes), operands);
  current_mode = mode->below_;
  const absl::Cleanup restore = [mode] { current_mode = mode; };
  return mode->Handle(op, operands, attributes);
}

Tensor Apply(std::string_view name, Tensors operands, const Attributes& attributes) {
  return Apply(*OpTable::Get().Find(name), std::move(operands), attributes);
}

OpSite Resolve(const Op& op, const Tensors& operands, const Attributes& attributes) {
  std::vector<Operand> described;
  described.reserve(operands.size());
  for (const Tensor& operand : operands) {
    described.push_back({operand.spec(), operand.is_dense() ? &operand : nullptr});
  }
  return Resolve(op, described, attributes);
}

Tensor RunKernel(const Op& op, const OpSite& site, const Tensors& operands) {
  if (!std::ranges::all_of(operands, &Tensor::is_dense)) {
    throw Error("type", op.name(), " has no kernel for this kind of tensor");
  }
  if (IsView(op, site)) return operands[0].View(site.result);
  const Kernel kernel = MakeKernel(op, site);
  Tensor result = Tensor::Allocate(site.result);
  Tensor scratch = Tensor::Allocate({DType::kUint8, {static_cast<int64_t>(kernel.scratch_bytes)}});
  absl::InlinedVector<const void*, 4> inputs;
  for (const Tensor& operand : operands) inputs.push_back(operand.data());
  kernel.run({inputs.data(), result.mutable_data(), scratch.mutable_data<std::byte>()});
  return result;
}

}  // namespace tributary
