#include "secure/sharing/shadow.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/options.h"
#include "secure/sharing/rules/bounds.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"

namespace tributary::secret {
namespace {

// A secret has drifted once it is off by this share of its value, and by this many units.
constexpr double kRelativeDrift = 0.01;
constexpr double kDriftUnits = 1024;

// These ops are discontinuous, so near a jump the least rounding changes their result altogether.
// Their plain results, like those of all ops that give integers, are therefore computed from the
// secrets' own values.
constexpr auto kHaveSteps = std::to_array<std::string_view>(
    {"atan2", "floor", "floor_divide", "ops.gate", "remainder", "sign"});

// The ops inside a rule are not checked separately.
constinit thread_local bool is_in_rule = false;

DType Widest(DType dtype) { return IsFloating(dtype) ? DType::kFloat64 : dtype; }

// A public Ring as plain numbers, whatever their size.
Tensor Decoded(const Ring& x, DType dtype) {
  if (!IsFloating(dtype)) return AsType(Low(x), dtype);
  Tensor numbers = Tensor::Allocate({DType::kFloat64, x.dims()});
  const Elements elements(x);
  for (int64_t i = 0; i < x.size(); ++i) {
    const auto units = static_cast<double>(static_cast<Int128>(elements[i]));
    const bool is_infinite = std::abs(units) >= std::ldexp(0.5, kInfinityBits);
    numbers.mutable_data<double>()[i] =
        is_infinite ? units * INFINITY : std::ldexp(units, -FractionBits());
  }
  return numbers;
}

Tensor Opened(const Ring& share, DType dtype) {
  return Decoded(Session::Current().Open({share + 0})[0], dtype);
}

Tensor PlainResult(const Call& call) {
  const bool has_steps =
      !IsFloating(call.dtype()) || std::ranges::count(kHaveSteps, call.op.name()) > 0;
  Tensors operands = call.operands;
  for (Tensor& x : operands) {
    const auto* const secret = x.kind<Secret>();
    if (secret == nullptr) {
      if (IsFloating(x.dtype()))
        x = has_steps ? Decoded(Encode(x, FractionBits()), x.dtype()) : AsType(x, DType::kFloat64);
    } else {
      x = secret->parts.plain.defined() && !has_steps ? secret->parts.plain
                                                      : Opened(secret->parts.share, x.dtype());
    }
  }
  Attributes attributes = call.site.attributes;
  if (call.op.name() == "ops.cast") attributes = {Widest(call.dtype()), false};
  return Apply(call.op, std::move(operands), attributes);
}

Error Overflow(std::string_view name, std::string_view what) {
  return Error("numerics", name, " overflows: ", what, ", but a secret float must be below ",
               ValueLimit(FractionBits()))
      .Help("scale the values down, or use fewer ", Option("fraction_bits"));
}

void Compare(const Call& call, const Secret::Parts& parts, const Tensor& plain) {
  const std::string_view name = absl::StripPrefix(call.op.name(), "ops.");
  const Tensor secret = Opened(parts.share, call.dtype());
  const int bits = FractionBits();
  const double limit = ValueLimit(bits);
  // A long sum is checked by the op that uses it, and a mask's numbers may have any size.
  const bool may_be_large = parts.extent.bound >= kWordBound;
  for (int64_t i = 0; IsFloating(call.dtype()) && i < plain.size(); ++i) {
    const double wanted = plain.data<double>()[i];
    const double found = secret.data<double>()[i];
    if (std::isinf(found) && std::abs(wanted) >= limit && found * wanted > 0) continue;
    if (!std::isfinite(wanted))
      throw Error("numerics", name, " is outside its domain: in plain it gives ", wanted,
                  ", and on secrets ", found);
    if (std::abs(wanted) >= limit && !may_be_large)
      throw Overflow(name, absl::StrCat("in plain it gives ", wanted));
    if (std::abs(found - wanted) >
        kRelativeDrift * std::abs(wanted) + std::ldexp(kDriftUnits, -bits)) {
      throw Error("numerics", name, " drifts: in plain it gives ", wanted, ", and on secrets ",
                  found)
          .Help("scale small values up, or use more ", Option("fraction_bits"));
    }
  }
  if (!Ranges().Holds()) throw Overflow(name, "one of its operands or steps is out of range");
  if (!IsFloating(call.dtype()) && !All(Equal(secret, plain)).As<bool>())
    throw Error("numerics", name, " gives other integers on secrets than in plain");
}

}  // namespace

Secret::Parts RunShadowed(const Call& call, absl::FunctionRef<Secret::Parts()> run) {
  if (is_in_rule) return run();
  is_in_rule = true;
  const absl::Cleanup leave = [] { is_in_rule = false; };
  return Located(LocationOf(CurrentCaller()), [&] {
    const Tensor plain = PlainResult(call);
    Secret::Parts parts = run();
    Compare(call, parts, plain);
    parts.plain = plain;
    return parts;
  });
}

}  // namespace tributary::secret
