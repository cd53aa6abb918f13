#include "secure/sharing/ring/ring.h"

#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "base/error.h"
#include "secure/sharing/ring/wide.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"

namespace tributary::secret {
namespace {

struct PhantomKind final : KindOf<PhantomKind> {
  std::string name() const override { return "phantom"; }
  Handled Handle(const BoundOp& call, Kinds /*kinds*/) const override {
    if (!call.op().primitive) return std::nullopt;
    return Phantom(Resolve(call.op(), call.tensors(), call.attributes()).result.dims);
  }
};

template <typename T>
Ring EncodeFloats(const Tensor& x, int fraction_bits) {
  const double scale = std::ldexp(1.0, fraction_bits);
  const double endless = std::ldexp(1.0, kInfinityBits - 2);
  return Generate(x.dims(), [=, values = x.data<T>()](int64_t i) -> Int128 {
    const double scaled = values[i] * scale;
    if (std::abs(scaled) < 0x1p62) return std::llrint(scaled);
    if (std::abs(scaled) < endless) return static_cast<Int128>(scaled);
    if (std::isnan(scaled)) throw Error("secret-range", "a secret cannot meet a public NaN");
    return scaled < 0 ? -kWideInfinity : kWideInfinity;
  });
}

}  // namespace

double ValueLimit(int fraction_bits) { return std::ldexp(1.0, kValueBits - fraction_bits); }

void CheckFractionBits(int64_t fraction_bits) {
  if (fraction_bits >= kMinFractionBits && fraction_bits <= kMaxFractionBits) return;
  throw Error("secret-range", "secrets have from ", kMinFractionBits, " to ", kMaxFractionBits,
              " fraction bits, not ", fraction_bits);
}

Ring Encode(const Tensor& x, int fraction_bits) {
  if (x.dtype() == DType::kFloat32) return EncodeFloats<float>(x, fraction_bits);
  if (x.dtype() == DType::kFloat64) return EncodeFloats<double>(x, fraction_bits);
  return Widen(AsType(x, DType::kInt64));
}

Tensor Decode(const Words& x, DType dtype, const Tensor& fraction_bits) {
  if (!IsFloating(dtype)) return AsType(x, dtype);
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  const Tensor finite = AsType(x, DType::kFloat64) / BitwiseLeftShift(1, fraction_bits);
  return AsType(
      Where(x >= kLeastInfinite, kEndless, Where(x <= -kLeastInfinite, -kEndless, finite)), dtype);
}

Ring Phantom(Dims dims) {
  static const auto& kind = *new auto(std::make_shared<PhantomKind>());
  return Tensor::OfKind({DType::kInt64, std::move(dims)}, kind);
}

bool IsPhantom(const Ring& x) { return x.kind<PhantomKind>() != nullptr; }

Words AllocateWords(Dims dims) {
  TensorSpec spec{DType::kInt64, std::move(dims)};
  CheckValid(spec);
  return Tensor::Allocate(std::move(spec));
}

Ring Row(const Ring& x, int64_t index) {
  Dims dims(x.dims().begin() + 1, x.dims().end());
  if (IsPhantom(x)) return Phantom(std::move(dims));
  if (!x.is_dense()) return FromHalves(Row(Low(x), index), Row(High(x), index));
  return x.Rows(index, index + 1).View({DType::kInt64, std::move(dims)});
}

Ring Flat(const Ring& x) { return x.rank() == 1 ? x : Reshape(x, {x.size()}); }

}  // namespace tributary::secret
