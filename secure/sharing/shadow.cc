#include "secure/sharing/shadow.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "secure/sharing/session.h"
#include "tensor/dispatch.h"
#include "tensor/functions.h"
#include "tensor/secrecy.h"

namespace tributary::secret {
namespace {

// A secret has drifted once it is off by this share of its value, and by this many units.
constexpr double kRelativeDrift = 0.01;
constexpr double kDriftUnits = 1024;

// Near a step, the least rounding changes their result altogether. So they, and all that give
// integers, are repeated on the secrets' own values.
constexpr auto kHaveSteps = std::to_array<std::string_view>(
    {"atan2", "floor", "floor_divide", "ops.gate", "remainder", "sign"});

// The ops that a rule is made of are its own business.
constinit thread_local bool is_in_rule = false;

DType Widest(DType dtype) { return IsFloating(dtype) ? DType::kFloat64 : dtype; }

Tensor Opened(const Ring& share, DType dtype) {
  return Decode(Session::Current().Open({share + 0})[0], Widest(dtype), FractionBits());
}

Tensor PlainResult(const Call& call) {
  const bool has_steps =
      !IsFloating(call.dtype()) || std::ranges::count(kHaveSteps, call.op.name()) > 0;
  Tensors operands = call.operands;
  for (Tensor& x : operands) {
    const auto* const secret = x.kind<Secret>();
    if (secret == nullptr) {
      if (IsFloating(x.dtype()))
        x = has_steps ? Decode(Encode(x, FractionBits()), DType::kFloat64, FractionBits())
                      : AsType(x, DType::kFloat64);
    } else {
      x = secret->parts.plain.defined() && !has_steps ? secret->parts.plain
                                                      : Opened(secret->parts.share, x.dtype());
    }
  }
  Attributes attributes = call.site.attributes;
  if (call.op.name() == "ops.cast") attributes = {Widest(call.dtype()), false};
  return Apply(call.op, std::move(operands), attributes);
}

bool IsTruncatedProduct(const Call& call) {
  const std::string& name = call.op.name();
  return name == "multiply" ? IsSecret(call[0]) && IsSecret(call[1])
                            : name == "ops.matmul" || name.starts_with("ops.conv2d");
}

void Compare(const Call& call, const Tensor& secret, const Tensor& plain) {
  const std::string_view name = absl::StripPrefix(call.op.name(), "ops.");
  if (!IsFloating(call.dtype())) {
    if (All(Equal(secret, plain)).As<bool>()) return;
    throw Error("numerics", name, " overflows: its secret integers are beyond 2^", kValueBits);
  }
  const int bits = FractionBits();
  const bool is_product = IsTruncatedProduct(call);
  const double limit = is_product ? ProductLimit(bits) : ValueLimit(bits);
  for (int64_t i = 0; i < plain.size(); ++i) {
    const double wanted = plain.data<double>()[i];
    const double found = secret.data<double>()[i];
    // As where a mask puts in infinity.
    if (std::isinf(found) && std::abs(wanted) >= ValueLimit(bits) && found * wanted > 0 &&
        !is_product && std::ranges::any_of(call.operands, [&](const Tensor& x) {
          const Tensor& own = IsSecret(x) ? x.kind<Secret>()->parts.plain : x;
          return own.defined() &&
                 Any(Abs(AsType(own, DType::kFloat64)) >= limit).template As<bool>();
        })) {
      continue;
    }
    if (!std::isfinite(wanted))
      throw Error("numerics", name, " is outside its domain: in plain it gives ", wanted,
                  ", and on secrets ", found);
    if (std::abs(wanted) >= limit) {
      throw Error("numerics", name, " overflows: in plain it gives ", wanted, ", but a secret ",
                  is_product ? "product" : "value", " must be below ", limit)
          .Help("scale the values down, or use fewer --fraction-bits");
    }
    if (std::abs(found - wanted) >
        kRelativeDrift * std::abs(wanted) + std::ldexp(kDriftUnits, -bits)) {
      throw Error("numerics", name, " drifts: in plain it gives ", wanted, ", and on secrets ",
                  found)
          .Help("scale small values up, or use more --fraction-bits");
    }
  }
}

}  // namespace

Secret::Parts RunShadowed(const Call& call, absl::FunctionRef<Secret::Parts()> run) {
  if (is_in_rule) return run();
  is_in_rule = true;
  const absl::Cleanup leave = [] { is_in_rule = false; };
  return Located(LocationOf(CurrentCaller()), [&] {
    const Tensor plain = PlainResult(call);
    Secret::Parts parts = run();
    Compare(call, Opened(parts.share, call.dtype()), plain);
    parts.plain = plain;
    return parts;
  });
}

}  // namespace tributary::secret
