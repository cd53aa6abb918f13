#include "secure/sharing/ring.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "base/error.h"
#include "tensor/dispatch.h"
#include "tensor/functions.h"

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
  constexpr auto kLargest = static_cast<double>(kInfinity);
  Ring ring = AllocateRing(x.dims());
  auto* next = ring.mutable_data<int64_t>();
  for (const T value : x.values<T>()) {
    if (std::isnan(value)) throw Error("secret-range", "a secret cannot meet a public NaN");
    *next++ = std::llrint(std::clamp(value * scale, -kLargest, kLargest));
  }
  return ring;
}

}  // namespace

double ValueLimit(int fraction_bits) { return std::ldexp(1.0, kValueBits - fraction_bits); }

double ProductLimit(int fraction_bits) { return std::ldexp(1.0, kProductBits - 2 * fraction_bits); }

void CheckFractionBits(int64_t fraction_bits) {
  if (fraction_bits >= kMinFractionBits && fraction_bits <= kMaxFractionBits) return;
  throw Error("secret-range", "secrets have from ", kMinFractionBits, " to ", kMaxFractionBits,
              " fraction bits, not ", fraction_bits);
}

Ring Encode(const Tensor& x, int fraction_bits) {
  if (x.dtype() == DType::kFloat32) return EncodeFloats<float>(x, fraction_bits);
  if (x.dtype() == DType::kFloat64) return EncodeFloats<double>(x, fraction_bits);
  return AsType(x, DType::kInt64);
}

Tensor Decode(const Ring& x, DType dtype, const Tensor& fraction_bits) {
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

Ring AllocateRing(Dims dims) {
  TensorSpec spec{DType::kInt64, std::move(dims)};
  CheckValid(spec);
  return Tensor::Allocate(std::move(spec));
}

Ring Row(const Ring& x, int64_t index) {
  Dims dims(x.dims().begin() + 1, x.dims().end());
  if (!x.is_dense()) return Phantom(std::move(dims));
  return x.Rows(index, index + 1).View({DType::kInt64, std::move(dims)});
}

Ring Flat(const Ring& x) { return Reshape(x, {x.size()}); }

}  // namespace tributary::secret
