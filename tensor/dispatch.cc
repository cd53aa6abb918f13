#include "tensor/dispatch.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "tensor/autograd/record.h"
#include "tensor/core_functions.h"
#include "tensor/ops/kernel_cache.h"
#include "tensor/ops/op_table.h"

namespace tributary {
namespace {

void Promote(Promotion promotion, std::span<Tensor> operands) {
  const size_t skipped = promotion == Promotion::kBranches;
  if (promotion == Promotion::kNone || operands.size() <= skipped) return;
  operands = operands.subspan(skipped);
  // In a floating op every Python scalar counts as a float, so `mask / 2` has the dtype of `mask
  // / 2.0`.
  const TensorSpec python_float{.dtype = DType::kFloat64, .weak = true};
  const auto spec = [&](const Tensor& operand) -> const TensorSpec& {
    return promotion == Promotion::kFloating && operand.weak() ? python_float : operand.spec();
  };
  TensorSpec common = spec(operands[0]);
  for (const Tensor& operand : operands.subspan(1)) {
    const bool integers = IsInteger(common.dtype) && IsInteger(operand.dtype());
    common.dtype = promotion == Promotion::kComparison && integers
                       ? PromoteDTypes(common.dtype, operand.dtype())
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

bool Is16BitArray(const Tensor& x) { return Has16Bits(x.dtype()); }

// Converts the 16-bit arguments of an op to float32, and its floating results back.
class Widening {
 public:
  void Widen(Tensor& x) {
    if (!IsFloating(x.dtype()) || x.weak()) return;
    common_ = PromoteDTypes(common_, x.dtype());
    if (Is16BitArray(x)) x = Cast(x, DType::kFloat32, false);
  }
  Tensor Round(const Tensor& result) const {
    return result.dtype() == DType::kFloat32 ? Cast(result, common_, false) : result;
  }

 private:
  DType common_ = DType::kBool;
};

// `promoted` are the operands after Promote. A Python number is not rounded to 16 bits first, where
// it could overflow, unless it is compared.
Tensor ApplyIn32Bits(const Op& op, const Tensors& given, Tensors promoted,
                     const Attributes& attributes) {
  Widening widening;
  for (size_t i = 0; i < promoted.size(); ++i) {
    const bool keeps_digits = Is16BitArray(promoted[i]) && !Is16BitArray(given[i]) &&
                              op.primitive->promotion != Promotion::kComparison;
    widening.Widen(promoted[i]);
    if (keeps_digits) promoted[i] = Cast(given[i], DType::kFloat32, false);
  }
  return widening.Round(Apply(op, std::move(promoted), attributes));
}

Tensors CallIn32Bits(const Op& op, std::vector<Argument> arguments) {
  Widening widening;
  bool names_dtype = false;
  for (Argument& argument : arguments) {
    ForEachTensor(argument, [&widening](Tensor& x) { widening.Widen(x); });
    names_dtype |= std::holds_alternative<DType>(argument);
  }
  Tensors results = CallForAll(op, arguments);
  for (Tensor& result : results) result = names_dtype ? result : widening.Round(result);
  return results;
}

void RequireDefined(const Op& op, const Tensor& x) {
  if (!x.defined()) throw Error("call", op.name(), " was given a tensor that is not defined");
}

// An op may return one of its arguments. The result is then made a separate tensor, so that a
// change in place, a hook or a gradient on it does not reach the argument. It has no history if ops
// are not being recorded.
Tensor AsResult(Tensor result, std::span<const Argument> arguments) {
  if (!result.requires_grad()) return std::move(result).Unshared();
  if (!IsRecording()) return result.Detach();
  bool is_argument = false;
  for (const Argument& argument : arguments)
    ForEachTensor(argument, [&](const Tensor& x) {
      is_argument |= x.history().node == result.history().node &&
                     x.history().output == result.history().output;
    });
  return is_argument ? autograd::Alias(result) : std::move(result).Unshared();
}

}  // namespace

Tensors CallForAll(const Op& op, std::span<const Argument> arguments) {
  const auto fits = [](const Argument& argument, ArgumentType type) {
    return argument.index() == 0 ? type.optional
                                 : argument.index() == static_cast<size_t>(type.kind);
  };
  if (!std::ranges::equal(arguments, op.types, fits))
    throw Error("call", "the arguments do not fit ", op.signature.ToString());
  if (op.primitive) {
    const BoundOp call(op, {arguments.begin(), arguments.end()});
    return {Apply(op, call.tensors(), call.attributes())};
  }
  bool has_16_bits = false;
  for (const Argument& argument : arguments) {
    ForEachTensor(argument, [&](const Tensor& x) {
      RequireDefined(op, x);
      has_16_bits |= Is16BitArray(x);
    });
  }
  if (has_16_bits && op.rounds_once) return CallIn32Bits(op, {arguments.begin(), arguments.end()});
  Tensors results = HasOverride(arguments)
                        ? BoundOp(op, {arguments.begin(), arguments.end()}).PassOn()
                        : op.definition(arguments);
  for (Tensor& result : results) result = AsResult(std::move(result), arguments);
  return results;
}

Tensor Call(const Op& op, std::span<const Argument> arguments) {
  return std::move(CallForAll(op, arguments).at(0));
}

Tensors CallWithoutKinds(const Op& op, std::span<const Argument> arguments) {
  const DisableKinds guard;
  return CallForAll(op, arguments);
}

Tensor Apply(const Op& op, Tensors operands, const Attributes& attributes) {
  if (!op.primitive) throw Error("call", op.name(), " is not a primitive");
  for (const Tensor& x : operands) RequireDefined(op, x);
  const size_t arrays = std::min(ArrayOperandCount(op, operands.size()), operands.size());
  const bool widens = !op.primitive->takes_16_bits() && std::ranges::any_of(operands, Is16BitArray);
  const Tensors given = widens ? operands : Tensors();
  Promote(op.primitive->promotion, std::span(operands).first(arrays));
  if (widens) return ApplyIn32Bits(op, given, std::move(operands), attributes);
  if (HasMode() || op.primitive->evaluate || !std::ranges::all_of(operands, &Tensor::is_dense)) {
    Tensor result = std::move(BoundOp(op, operands, attributes).PassOn()[0]);
    const Argument all = std::move(operands);
    return AsResult(std::move(result), {&all, 1});
  }
  Tensor result = RunCached(op, operands, attributes);
  if (std::ranges::none_of(operands, &Tensor::requires_grad)) return result;
  return autograd::Record(op, operands, attributes, result);
}

Tensor Apply(std::string_view name, Tensors operands, const Attributes& attributes) {
  return Apply(OpTable::Get().At(name), std::move(operands), attributes);
}

Tensors CallForAllFrom(Caller caller, std::string_view name,
                       std::initializer_list<Argument> arguments) {
  const CalledFrom from(caller);
  return CallForAll(OpTable::Get().At(name), arguments);
}

Tensor CallFrom(Caller caller, std::string_view name, std::initializer_list<Argument> arguments) {
  return std::move(CallForAllFrom(caller, name, arguments)[0]);
}

Tensor ApplyFrom(Caller caller, std::string_view name, Tensors operands) {
  const CalledFrom from(caller);
  return Apply(name, std::move(operands));
}

bool HasOverride(const Tensors& list, Modes modes) {
  const auto overrides = [](const Tensor& x) { return HasOverride(x, Modes::kIgnore); };
  return (modes == Modes::kCount && HasMode()) || std::ranges::any_of(list, overrides);
}

bool HasOverride(std::span<const Argument> arguments, Modes modes) {
  bool found = modes == Modes::kCount && HasMode();
  for (const Argument& argument : arguments)
    ForEachTensor(argument, [&](const Tensor& x) { found |= HasOverride(x, Modes::kIgnore); });
  return found;
}

OpSite Resolve(const Op& op, const Tensors& operands, const Attributes& attributes) {
  std::vector<Operand> described;
  described.reserve(operands.size());
  for (const Tensor& operand : operands) {
    described.push_back({operand.spec(), operand.is_dense() ? &operand : nullptr});
  }
  return Resolve(op, described, attributes);
}

}  // namespace tributary
