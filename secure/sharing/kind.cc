#include "secure/sharing/kind.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "absl/strings/strip.h"
#include "secure/sharing/protocols/integers.h"
#include "secure/sharing/rules/rules.h"
#include "secure/sharing/session.h"
#include "secure/sharing/shadow.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/secrecy.h"

namespace tributary::secret {
namespace {

// Returns null if the op has no rule, and so runs as its definition in other ops.
const Rule* FindRule(const Op& primitive) {
  static const auto& rules = *new auto([] {
    Rules all;
    for (const auto add :
         {AddArithmeticRules, AddArrayRules, AddFunctionRules, AddLogicRules, AddProductRules})
      add(all);
    return all;
  }());
  const auto found = rules.find(primitive.name());
  return found == rules.end() ? nullptr : &found->second;
}

Secret::Parts Run(const Rule& rule, const Call& call) {
  Secret::Parts parts = rule.apply(call);
  const bool is_narrow = call.dtype() == DType::kUint8 || call.dtype() == DType::kInt32;
  return is_narrow && rule.may_overflow ? integers::Wrap(parts.share, call.dtype()) : parts;
}

}  // namespace

Handled Secret::Handle(const BoundOp& call, Kinds /*kinds*/) const {
  const Op& op = call.op();
  if (!op.primitive) return std::nullopt;
  const Tensors operands = call.tensors();
  if (op.name() == "ops.dim") return Dim(operands[0], *call.Get<int64_t>("axis"));
  std::vector<Operand> described;
  for (const Tensor& x : operands) {
    if (!x.is_dense() && !x.kind<Secret>()) return std::nullopt;
    described.push_back({x.spec(), x.is_dense() ? &x : nullptr});
  }
  const OpSite site = Resolve(op, described, call.attributes());
  CheckSupported(op, described);
  const Rule* const rule = FindRule(op);
  if (rule == nullptr) return std::nullopt;
  const Call own{op, operands, site};
  const auto run = [&] { return Run(*rule, own); };
  return FromShare(Session::Current().settings().check_numerics ? RunShadowed(own, run) : run(),
                   site.result.dtype);
}

Extent InputExtent(DType dtype) {
  const int bits = IsFloating(dtype)        ? kValueBits
                   : dtype == DType::kInt64 ? kIntegerBits
                   : dtype == DType::kInt32 ? 31
                   : dtype == DType::kUint8 ? 8
                                            : 0;
  return {std::ldexp(1.0, bits)};
}

Tensor FromShare(Secret::Parts parts, DType dtype) {
  parts.extent.bound = IsIntegerOrBool(dtype) && dtype != DType::kInt64
                           ? InputExtent(dtype).bound
                           : std::min(parts.extent.bound, Extent().bound);
  TensorSpec spec{.dtype = dtype, .dims = parts.share.dims(), .secret = true};
  CheckValid(spec);
  return Tensor::OfKind(std::move(spec), std::make_shared<Secret>(std::move(parts)));
}

Ring ShareOf(const Tensor& x) {
  if (x.is_wrapper()) return ShareOf(x.Unwrap());
  if (const auto* const secret = x.kind<Secret>()) return secret->parts.share;
  return Known(Encode(x.Detach(), FractionBits()));
}

Tensor AsInput(const Tensor& x, int number) {
  const auto* const secret = x.kind<Secret>();
  if (secret == nullptr) return x;
  Secret::Parts parts = secret->parts;
  parts.input = number <= kMaxInputs ? number : 0;
  return FromShare(std::move(parts), x.dtype());
}

Tensor StandIn(const Tensor& x) {
  const auto* const secret = x.kind<Secret>();
  if (secret == nullptr) return x;
  const Ring phantom = Phantom(x.dims());
  return FromShare(
      {phantom, secret->parts.extent, secret->parts.is_positive.defined() ? phantom : Ring()},
      x.dtype());
}

void CheckSupported(const Op& primitive, std::span<const Operand> operands) {
  const Rule* const rule = FindRule(primitive);
  if (primitive.primitive->reads_shape_only || (!rule && primitive.primitive->fallback)) return;
  const size_t allowed = rule == nullptr ? 0
                         : rule->takes_any_float && IsFloating(operands[0].spec.dtype)
                             ? SIZE_MAX
                             : rule->secret_operands;
  const auto is_secret = [](const Operand& operand) { return operand.spec.secret; };
  if (std::ranges::none_of(operands.subspan(std::min(allowed, operands.size())), is_secret)) return;
  throw Error(
      "secret-op", absl::StripPrefix(primitive.name(), "ops."),
      allowed == 0 ? " has no protocol for secrets" : " takes a secret only as its first argument")
      .Help("compute it before tb.secret.share, or after tb.secret.reveal");
}

}  // namespace tributary::secret
