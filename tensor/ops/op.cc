#include "tensor/ops/op.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "tensor/cpu/elementwise.h"
#include "tensor/cpu/strided.h"
#include "tensor/ops/secrecy.h"

namespace tributary {
namespace {

bool Holds(const Attribute& attribute, ArgumentKind kind) {
  const DType* const dtype = std::get_if<DType>(&attribute);
  if (dtype != nullptr && std::ranges::count(kAllDTypes, *dtype) == 0) return false;
  return std::visit(
      [kind](const auto& value) { return Argument(value).index() == static_cast<size_t>(kind); },
      attribute);
}

int64_t SizeOf(const Operand& operand) {
  if (operand.spec.secret) throw SecretLeak("a shape");
  if (operand.spec.dtype != DType::kInt64 || !operand.spec.is_scalar()) {
    throw Error("type", "a dimension must be an integer, not ", operand.spec);
  }
  if (operand.value == nullptr) return kUnknown;
  const int64_t size = *operand.value->data<int64_t>();
  if (size < 0) throw Error("shape", "a dimension cannot be ", size);
  return size;
}

// For a primitive that is always a view, where the result has memory of its own.
Kernel CopyKernel(const TensorSpec& result) {
  return {[reader = StridedReader(result.dtype, {result.size()}, {1}), size = result.size()](
              const Buffers& buffers) { reader.Read(buffers.inputs[0], 0, size, buffers.output); }};
}

}  // namespace

void CheckArity(const Op& op, size_t operands, const Attributes& attributes) {
  size_t fixed = 0;
  size_t seen = 0;
  bool variadic = false;
  bool fits = true;
  for (const ArgumentType& type : op.types) {
    if (type.kind <= ArgumentKind::kKey) {
      fixed += type.kind != ArgumentKind::kShape;
      variadic |= type.kind == ArgumentKind::kShape || type.kind == ArgumentKind::kTensors;
    } else {
      fits &= seen < attributes.size() && Holds(attributes[seen], type.kind);
      ++seen;
    }
  }
  if (!fits || seen != attributes.size() || operands < fixed || (operands > fixed && !variadic)) {
    throw Error("call", "the arguments do not fit ", op.signature.ToString());
  }
}

size_t ArrayOperandCount(const Op& op, size_t count) {
  const auto shape = std::ranges::find(op.types, ArgumentKind::kShape, &ArgumentType::kind);
  return shape == op.types.end() ? count : shape - op.types.begin();
}

OpSite Resolve(const Op& op, std::span<const Operand> operands, Attributes attributes) {
  if (!op.primitive) throw Error("call", op.name(), " is not a primitive");
  CheckArity(op, operands.size(), attributes);
  OpSite site{.attributes = std::move(attributes)};
  const size_t arrays = ArrayOperandCount(op, operands.size());
  bool has_secret = false;
  for (const Operand& operand : operands) {
    if (operand.spec.ragged_depth > 0 && !op.primitive->evaluate)
      throw Error("type", op.name(), " does not take ", operand.spec);
    if (operand.spec.secret && op.primitive->evaluate)
      throw Error("ragged", "a secret cannot be ragged").Help("pad its rows before sharing them");
    if (site.operands.size() < arrays) {
      has_secret |= std::exchange(site.operands.emplace_back(operand.spec).secret, false);
    } else {
      site.sizes.push_back(SizeOf(operand));
    }
  }
  site.result = op.primitive->type(site);
  const auto has_16_bits = [](const TensorSpec& spec) { return Has16Bits(spec.dtype); };
  if (!op.primitive->takes_16_bits() &&
      (has_16_bits(site.result) || std::ranges::any_of(site.operands, has_16_bits))) {
    throw Error("type", op.name(), " has no kernel for 16-bit floats");
  }
  if (has_secret && !op.primitive->reads_shape_only) {
    if (site.result.dtype == DType::kString) throw SecretLeak("text, such as what is printed,");
    site.result.secret = true;
    site.result.weak = false;
  }
  CheckValid(site.result);
  return site;
}

bool CanFail(const Op& op, const OpSite& site) {
  return op.primitive->can_fail != nullptr && op.primitive->can_fail(site);
}

bool IsView(const Op& op, const OpSite& site) {
  return op.primitive->is_view != nullptr && op.primitive->is_view(site);
}

Kernel MakeKernel(const Op& op, const OpSite& site) {
  if (site.result.size() == 0) return {[](const Buffers&) {}};
  if (op.primitive->kernel != nullptr) return op.primitive->kernel(site);
  if (!op.primitive->span) return CopyKernel(site.result);
  ElementwiseLoop loop(site.result.dims);
  std::vector<ElementwiseLoop::Ref> inputs;
  inputs.reserve(site.operands.size());
  for (const TensorSpec& operand : site.operands) inputs.push_back(loop.AddInput(operand));
  loop.AddOp(op.primitive->span(site), inputs, site.result.dtype);
  return std::move(loop).Finish();
}

}  // namespace tributary
