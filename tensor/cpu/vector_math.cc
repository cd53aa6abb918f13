#include "tensor/cpu/vector_math.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/vector_math.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "hwy/contrib/math/math-inl.h"
#include "tensor/cpu/vector_functions-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::HWY_NAMESPACE {
namespace {

// The tail goes through the same instructions as the rest, so position never changes a result.
template <typename T, typename Function, size_t... kOperand>
void Map(const void* const* inputs, void* output, int64_t count) {
  const hn::ScalableTag<T> d;
  const std::array<const T*, sizeof...(kOperand)> in = {static_cast<const T*>(inputs[kOperand])...};
  T* const out = static_cast<T*>(output);
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    hn::StoreU(Function::Of(d, hn::LoadU(d, in[kOperand] + i)...), d, out + i);
  }
  if (i < count) {
    const auto one = hn::Set(d, T{1});
    hn::StoreN(Function::Of(d, hn::LoadNOr(one, d, in[kOperand] + i, count - i)...), d, out + i,
               count - i);
  }
}

// Highway's functions are wrong outside their stated ranges. Lanes of `x` outside [low, high],
// NaN among them, get the C library's result instead of `fast`'s.
template <typename D, typename V, typename T = hn::TFromD<D>>
HWY_INLINE V Within(D d, V x, T low, T high, V fast, T (*exact)(T)) {
  if (HWY_LIKELY(
          hn::AllTrue(d, hn::And(hn::Ge(x, hn::Set(d, low)), hn::Le(x, hn::Set(d, high)))))) {
    return fast;
  }
  HWY_ALIGN T in[hn::MaxLanes(d)];
  HWY_ALIGN T out[hn::MaxLanes(d)];
  hn::Store(x, d, in);
  hn::Store(fast, d, out);
  for (size_t i = 0; i < hn::Lanes(d); ++i) {
    if (!(in[i] >= low && in[i] <= high)) out[i] = exact(in[i]);
  }
  return hn::Load(d, out);
}

// Highway's polynomials turn -0 into 0.
template <typename D, typename V>
HWY_INLINE V KeepingZeros(D d, V x, V result) {
  return hn::IfThenElse(hn::Eq(x, hn::Zero(d)), x, result);
}

template <typename T>
constexpr T kExpLimit = sizeof(T) == 4 ? 87 : 700;
template <typename T>
using Limits = std::numeric_limits<T>;

// The coefficients start from the highest power.
template <typename D, typename V, typename... Rest>
HWY_INLINE V Polynomial(D d, V x, float first, Rest... rest) {
  V sum = hn::Set(d, first);
  ((sum = hn::MulAdd(sum, x, hn::Set(d, rest))), ...);
  return sum;
}

// Requires `x` within kExpLimit. In float32 it takes half the instructions of Highway's.
template <typename D, typename V>
HWY_INLINE V BoundedExp(D d, V x) {
  if constexpr (sizeof(hn::TFromD<D>) == 8) {
    return hn::Exp(d, x);
  } else {
    // Adding this rounds to an integer, and leaves that in the low bits.
    const V rounder = hn::Set(d, 0x1.8p23F);
    const V bits = hn::MulAdd(x, hn::Set(d, std::numbers::log2e_v<float>), rounder);
    const V n = hn::Sub(bits, rounder);
    // log(2) comes in two parts, the first of which has an exact product with n.
    const V r =
        hn::MulAdd(n, hn::Set(d, 2.12194440e-4F), hn::MulAdd(n, hn::Set(d, -0.693359375F), x));
    const V near = Polynomial(d, r, 1.38145278e-03F, 8.36875874e-03F, 4.16683919e-02F,
                              1.66665203e-01F, 4.99999934e-01F, 1.0F, 1.0F);
    const hn::RebindToUnsigned<D> words;
    return hn::BitCast(
        d, hn::Add(hn::BitCast(words, near), hn::ShiftLeft<23>(hn::BitCast(words, bits))));
  }
}

// A masked score is far below where the result vanishes, and so needs no call of the C library.
template <typename D, typename V, typename T = hn::TFromD<D>>
HWY_INLINE V Exponential(D d, V x) {
  const auto vanishes = hn::Lt(x, hn::Set(d, sizeof(T) == 4 ? -104 : -746));
  const V rest = hn::IfThenZeroElse(vanishes, x);
  return hn::IfThenZeroElse(vanishes, Within<D, V, T>(d, rest, -kExpLimit<T>, kExpLimit<T>,
                                                      BoundedExp(d, rest), std::exp));
}

// For float32, to within two units of the last place. The polynomials are minimax fits of
// erf(x) / x - 1 up to 1, and of log(erfc(x)) from there to 4, beyond which erf rounds to 1.
template <typename D, typename V>
HWY_INLINE V ErrorFunction(D d, V x) {
  const V one = hn::Set(d, 1), size = hn::Min(hn::Abs(x), hn::Set(d, 4));
  const V near = Polynomial(d, hn::Mul(x, x), 7.85377342e-05F, -8.01017100e-04F, 5.18832542e-03F,
                            -2.68538110e-02F, 1.12835854e-01F, -3.76126260e-01F, 1.28379166e-01F);
  const V far =
      Polynomial(d, size, -2.16868430e-05F, 4.41336248e-04F, -4.20456100e-03F, 2.52082534e-02F,
                 -1.08418569e-01F, -6.33219898e-01F, -1.12957847e+00F, 1.88039412e-04F);
  return hn::IfThenElse(hn::Ge(hn::Abs(x), one),
                        hn::CopySignToAbs(hn::Sub(one, BoundedExp(d, far)), x),
                        hn::MulAdd(near, x, x));
}

template <typename D, typename V>
HWY_INLINE V Times(D d, double factor, V x) {
  return hn::Mul(hn::Set(d, static_cast<hn::TFromD<D>>(factor)), x);
}

// exp(-x² / 2), in float32.
template <typename D, typename V>
HWY_INLINE V Bell(D d, V x) {
  const V power = Times(d, -0.5, hn::Mul(x, x));
  return hn::IfThenElseZero(hn::Ge(power, hn::Set(d, -kExpLimit<float>)), BoundedExp(d, power));
}

// The normal distribution function. Its tail is the `bell` of `x` times a minimax fit, in the form
// of Abramowitz and Stegun's 26.2.17.
template <typename D, typename V>
HWY_INLINE V NormalShare(D d, V x, V bell) {
  const V one = hn::Set(d, 1), t = hn::Div(one, hn::MulAdd(hn::Abs(x), hn::Set(d, 0.296875F), one));
  const V tail =
      hn::Mul(hn::Mul(bell, t),
              Polynomial(d, t, 3.68476884e-02F, -1.67336929e-01F, 2.32661948e-01F, -7.60663235e-02F,
                         1.39737482e-01F, 9.58388780e-02F, 1.19960541e-01F, 1.18356724e-01F));
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), tail, hn::Sub(one, tail));
}

// The argument of the sigmoid that equals GELU's (1 + tanh) / 2 is x times this for a `power` of
// one. For three, this is the argument's derivative.
template <typename D, typename V>
HWY_INLINE V GeluRise(D d, V x, int power) {
  return Times(d, 2 * kGeluScale, hn::MulAdd(Times(d, power * kGeluCubic, x), x, hn::Set(d, 1)));
}

TRIB_VECTOR_FUNCTION(Exp, (D d, V x), Exponential(d, x));
TRIB_VECTOR_FUNCTION(Expm1, (D d, V x),
                     Within<D, V, T>(d, x, -kExpLimit<T>, kExpLimit<T>,
                                     KeepingZeros(d, x, hn::Expm1(d, x)), std::expm1));
TRIB_VECTOR_FUNCTION(Log, (D d, V x),
                     Within<D, V, T>(d, x, Limits<T>::min(), Limits<T>::max(), hn::Log(d, x),
                                     std::log));
TRIB_VECTOR_FUNCTION(Log1p, (D d, V x),
                     Within<D, V, T>(d, x, 0, 1e30, hn::Log1p(d, x), std::log1p));
TRIB_VECTOR_FUNCTION(Tanh, (D d, V x),
                     Within<D, V, T>(d, x, -1e30, 1e30, hn::Tanh(d, x), std::tanh));
TRIB_VECTOR_FUNCTION(Sin, (D d, V x),
                     Within<D, V, T>(d, x, -1000, 1000, KeepingZeros(d, x, hn::Sin(d, x)),
                                     std::sin));
TRIB_VECTOR_FUNCTION(Cos, (D d, V x), Within<D, V, T>(d, x, -1000, 1000, hn::Cos(d, x), std::cos));
TRIB_VECTOR_FUNCTION(Sigmoid, (D d, V x),
                     Within<D, V, T>(d, x, -kExpLimit<T>, kExpLimit<T>,
                                     hn::Div(hn::Set(d, 1),
                                             hn::Add(hn::Set(d, 1), BoundedExp(d, hn::Neg(x)))),
                                     scalar::Sigmoid<T>));
TRIB_VECTOR_FUNCTION(Erf, (D d, V x), ErrorFunction(d, x));
TRIB_VECTOR_FUNCTION(Gelu, (D d, V x), hn::Mul(x, NormalShare(d, x, Bell(d, x))));
TRIB_VECTOR_FUNCTION(SlopeAtBell, (D d, V x, V bell),
                     hn::MulAdd(Times(d, kGeluScale / 2, x), bell, NormalShare(d, x, bell)));
TRIB_VECTOR_FUNCTION(GeluSlope, (D d, V x), SlopeAtBell::Of(d, x, Bell(d, x)));
TRIB_VECTOR_FUNCTION(TanhShare, (D d, V x), Sigmoid::Of(d, hn::Mul(x, GeluRise(d, x, 1))));
TRIB_VECTOR_FUNCTION(GeluTanh, (D d, V x), hn::Mul(x, TanhShare::Of(d, x)));
TRIB_VECTOR_FUNCTION(SlopeAtShare, (D d, V x, V share),
                     hn::MulAdd(hn::Mul(x, hn::NegMulAdd(share, share, share)), GeluRise(d, x, 3),
                                share));
TRIB_VECTOR_FUNCTION(GeluTanhSlope, (D d, V x), SlopeAtShare::Of(d, x, TanhShare::Of(d, x)));

// Calls `step(offset, count)` for each vector's worth of `count` floats.
template <typename Step>
HWY_INLINE void InVectors(int64_t count, const Step& step) {
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<float>());
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) step(i, std::integral_constant<int64_t, kLanes>());
  if (i < count) step(i, count - i);
}

template <typename Function>
void Compare(const void* const* inputs, void* output, int64_t count) {
  const hn::ScalableTag<float> d;
  InVectors(count, [&, a = inputs[0], b = inputs[1]](int64_t i, auto lanes) HWY_ATTR {
    StoreCondition(Function::Of(d, LoadSome(d, a, i, lanes), LoadSome(d, b, i, lanes)), d, output,
                   i, lanes);
  });
}

void Where(const void* const* inputs, void* output, int64_t count) {
  const hn::ScalableTag<float> d;
  InVectors(count, [&, condition = inputs[0], a = inputs[1], b = inputs[2]](int64_t i,
                                                                            auto lanes) HWY_ATTR {
    StoreSome(hn::BitwiseIfThenElse(LoadCondition(d, condition, i, lanes), LoadSome(d, a, i, lanes),
                                    LoadSome(d, b, i, lanes)),
              d, output, i, lanes);
  });
}

template <typename T>
SpanKernel Find(VectorOp op) {
  switch (op) {
    case VectorOp::kAdd:
      return Map<T, Add, 0, 1>;
    case VectorOp::kSubtract:
      return Map<T, Subtract, 0, 1>;
    case VectorOp::kMultiply:
      return Map<T, Multiply, 0, 1>;
    case VectorOp::kDivide:
      return Map<T, Divide, 0, 1>;
    case VectorOp::kMaximum:
      return Map<T, Maximum, 0, 1>;
    case VectorOp::kMinimum:
      return Map<T, Minimum, 0, 1>;
    case VectorOp::kGate:
      return Map<T, Gate, 0, 1>;
    case VectorOp::kRelu:
      return Map<T, Relu, 0>;
    case VectorOp::kNegative:
      return Map<T, Negative, 0>;
    case VectorOp::kAbs:
      return Map<T, Abs, 0>;
    case VectorOp::kSqrt:
      return Map<T, Sqrt, 0>;
    case VectorOp::kExp:
      return Map<T, Exp, 0>;
    case VectorOp::kExpm1:
      return Map<T, Expm1, 0>;
    case VectorOp::kLog:
      return Map<T, Log, 0>;
    case VectorOp::kLog1p:
      return Map<T, Log1p, 0>;
    case VectorOp::kTanh:
      return Map<T, Tanh, 0>;
    case VectorOp::kSin:
      return Map<T, Sin, 0>;
    case VectorOp::kCos:
      return Map<T, Cos, 0>;
    case VectorOp::kSigmoid:
      return Map<T, Sigmoid, 0>;
    default:
      return nullptr;
  }
}

SpanKernel FindForFloat32(VectorOp op) {
  switch (op) {
    case VectorOp::kErf:
      return Map<float, Erf, 0>;
    case VectorOp::kGelu:
      return Map<float, Gelu, 0>;
    case VectorOp::kGeluSlope:
      return Map<float, GeluSlope, 0>;
    case VectorOp::kGeluTanh:
      return Map<float, GeluTanh, 0>;
    case VectorOp::kGeluTanhSlope:
      return Map<float, GeluTanhSlope, 0>;
    case VectorOp::kEqual:
      return Compare<Equal>;
    case VectorOp::kLess:
      return Compare<Less>;
    case VectorOp::kLessEqual:
      return Compare<LessEqual>;
    case VectorOp::kWhere:
      return Where;
    default:
      return Find<float>(op);
  }
}

// Secret shares are int64, and need only the operations of a ring.
SpanKernel FindForIntegers(VectorOp op) {
  if (op == VectorOp::kAdd) return Map<int64_t, Add, 0, 1>;
  if (op == VectorOp::kSubtract) return Map<int64_t, Subtract, 0, 1>;
  return op == VectorOp::kMultiply ? Map<int64_t, Multiply, 0, 1> : nullptr;
}

SpanKernel FindKernel(VectorOp op, DType dtype) {
  if (dtype == DType::kInt64) return FindForIntegers(op);
  if (dtype == DType::kFloat32) return FindForFloat32(op);
  return dtype == DType::kFloat64 ? Find<double>(op) : nullptr;
}

}  // namespace
}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary {

HWY_EXPORT(FindKernel);

SpanKernel FindVectorKernel(VectorOp op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindKernel)(op, dtype);
}

bool IsVectorKernel(SpanKernel kernel) {
  for (int op = 0; op <= static_cast<int>(VectorOp::kLast); ++op) {
    for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
      if (FindVectorKernel(static_cast<VectorOp>(op), dtype) == kernel) return true;
    }
  }
  return false;
}

}  // namespace tributary
#endif
