#include "tensor/cpu/conversion.h"

#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/conversion.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// One of the two types is float.
template <typename From, typename To>
void Convert(const void* const* inputs, void* output, int64_t count) {
  using Floats = hn::ScalableTag<float>;
  const hn::Rebind<From, Floats> from;
  const hn::Rebind<To, Floats> to;
  const auto convert = [&](auto x) {
    if constexpr (std::is_integral_v<From>) {
      return hn::ConvertTo(to, hn::PromoteTo(hn::Rebind<int32_t, Floats>(), x));
    } else if constexpr (std::is_same_v<To, float>) {
      return hn::PromoteTo(to, x);
    } else {
      return hn::DemoteTo(to, x);
    }
  };
  const auto* const in = static_cast<const From*>(inputs[0]);
  auto* const out = static_cast<To*>(output);
  const auto lanes = static_cast<int64_t>(hn::Lanes(from));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) hn::StoreU(convert(hn::LoadU(from, in + i)), to, out + i);
  if (i < count) hn::StoreN(convert(hn::LoadN(from, in + i, count - i)), to, out + i, count - i);
}

SpanKernel FindConversion(DType from, DType to) {
  using enum DType;
  if (from == kUint8 && to == kFloat32) return Convert<uint8_t, float>;
  if (from == kBFloat16 && to == kFloat32) return Convert<hwy::bfloat16_t, float>;
  if (from == kFloat32 && to == kBFloat16) return Convert<float, hwy::bfloat16_t>;
  // Without the processor's instructions for float16, Highway's conversions are not exact.
  if (HWY_TARGET > HWY_AVX2) return nullptr;
  if (from == kFloat16 && to == kFloat32) return Convert<hwy::float16_t, float>;
  return from == kFloat32 && to == kFloat16 ? Convert<float, hwy::float16_t> : nullptr;
}

}  // namespace
}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary {

HWY_EXPORT(FindConversion);

SpanKernel FindConversionKernel(DType from, DType to) {
  return HWY_DYNAMIC_DISPATCH(FindConversion)(from, to);
}

}  // namespace tributary
#endif
