#include "secure/privacy/clipping.h"

#include <cmath>

#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "secure/privacy/clipping.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::privacy::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<double> kReals;
constexpr hn::RebindToSigned<decltype(kReals)> kWords;

HWY_INLINE auto Load(const double* x) { return hn::LoadU(kReals, x); }
HWY_INLINE auto Load(const float* x) {
  return hn::PromoteTo(kReals, hn::LoadU(hn::Rebind<float, decltype(kReals)>(), x));
}

template <typename T>
double Squares(const T* x, size_t count) {
  const size_t lanes = hn::Lanes(kReals);
  auto even = hn::Zero(kReals), odd = hn::Zero(kReals);
  size_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    even = hn::MulAdd(Load(x + i), Load(x + i), even);
    odd = hn::MulAdd(Load(x + i + lanes), Load(x + i + lanes), odd);
  }
  double total = hn::ReduceSum(kReals, hn::Add(even, odd));
  for (; i < count; ++i) total += static_cast<double>(x[i]) * x[i];
  return total;
}

template <typename T>
void Add(const T* x, size_t count, double scale, int64_t* total) {
  const size_t lanes = hn::Lanes(kReals);
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto steps = hn::ConvertInRangeTo(kWords, hn::Mul(Load(x + i), hn::Set(kReals, scale)));
    hn::StoreU(hn::Add(hn::LoadU(kWords, total + i), steps), kWords, total + i);
  }
  for (; i < count; ++i) total[i] += static_cast<int64_t>(x[i] * scale);
}

void Truncate(const float* x, size_t count, double scale, double* whole) {
  const size_t lanes = hn::Lanes(kReals);
  size_t i = 0;
  for (; i + lanes <= count; i += lanes)
    hn::StoreU(hn::Trunc(hn::Mul(Load(x + i), hn::Set(kReals, scale))), kReals, whole + i);
  for (; i < count; ++i) whole[i] = std::trunc(x[i] * scale);
}

double SquaresOf(const Tensor& x) {
  return x.dtype() == DType::kFloat32 ? Squares(x.data<float>(), x.size())
                                      : Squares(x.data<double>(), x.size());
}

void AddArray(const Tensor& x, double scale, int64_t* total) {
  x.dtype() == DType::kFloat32 ? Add(x.data<float>(), x.size(), scale, total)
                               : Add(x.data<double>(), x.size(), scale, total);
}

}  // namespace
}  // namespace tributary::privacy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary::privacy {

HWY_EXPORT(SquaresOf);
HWY_EXPORT(AddArray);
HWY_EXPORT(Truncate);

double Length(const Tensor& array) { return std::sqrt(HWY_DYNAMIC_DISPATCH(SquaresOf)(array)); }

void AddScaled(const Tensor& array, double scale, Tensor& total) {
  HWY_DYNAMIC_DISPATCH(AddArray)(array, scale, total.mutable_data<int64_t>());
}

void ScaleToWhole(std::span<const float> array, double scale, double* whole) {
  HWY_DYNAMIC_DISPATCH(Truncate)(array.data(), array.size(), scale, whole);
}

}  // namespace tributary::privacy
#endif
