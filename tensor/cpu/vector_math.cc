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
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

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

#define TRIB_VECTOR_FUNCTION(Name, parameters, ...)               \
  struct Name {                                                   \
    template <typename D, typename V, typename T = hn::TFromD<D>> \
    static HWY_INLINE V Of parameters {                           \
      return __VA_ARGS__;                                         \
    }                                                             \
  }

template <typename T>
constexpr T kExpLimit = sizeof(T) == 4 ? 87 : 700;
template <typename T>
using Limits = std::numeric_limits<T>;

// A masked score is far below where the result vanishes, and so needs no call of the C library.
template <typename D, typename V, typename T = hn::TFromD<D>>
HWY_INLINE V Exponential(D d, V x) {
  const auto vanishes = hn::Lt(x, hn::Set(d, sizeof(T) == 4 ? -104 : -746));
  const V rest = hn::IfThenZeroElse(vanishes, x);
  return hn::IfThenZeroElse(
      vanishes, Within<D, V, T>(d, rest, -kExpLimit<T>, kExpLimit<T>, hn::Exp(d, rest), std::exp));
}

// The coefficients start from the highest power.
template <typename D, typename V, typename... Rest>
HWY_INLINE V Polynomial(D d, V x, float first, Rest... rest) {
  V sum = hn::Set(d, first);
  ((sum = hn::MulAdd(sum, x, hn::Set(d, rest))), ...);
  return sum;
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
                        hn::CopySignToAbs(hn::Sub(one, hn::Exp(d, far)), x),
                        hn::MulAdd(near, x, x));
}

template <typename D, typename V>
HWY_INLINE V Times(D d, double factor, V x) {
  return hn::Mul(hn::Set(d, static_cast<hn::TFromD<D>>(factor)), x);
}

template <typename D, typename V>
HWY_INLINE V NormalShare(D d, V x) {
  const V half = hn::Set(d, 0.5F);
  return hn::MulAdd(half, ErrorFunction(d, Times(d, 1 / std::numbers::sqrt2, x)), half);
}

// The argument of the sigmoid that equals GELU's (1 + tanh) / 2 is x times this for a `power` of
// one. For three, this is the argument's derivative.
template <typename D, typename V>
HWY_INLINE V GeluRise(D d, V x, int power) {
  return Times(d, 2 * kGeluScale, hn::MulAdd(Times(d, power * kGeluCubic, x), x, hn::Set(d, 1)));
}

TRIB_VECTOR_FUNCTION(Add, (D, V a, V b), hn::Add(a, b));
TRIB_VECTOR_FUNCTION(Subtract, (D, V a, V b), hn::Sub(a, b));
TRIB_VECTOR_FUNCTION(Multiply, (D, V a, V b), hn::Mul(a, b));
TRIB_VECTOR_FUNCTION(Divide, (D, V a, V b), hn::Div(a, b));
TRIB_VECTOR_FUNCTION(Maximum, (D, V a, V b),
                     hn::IfThenElse(hn::Or(hn::Ge(a, b), hn::IsNaN(a)), a, b));
TRIB_VECTOR_FUNCTION(Minimum, (D, V a, V b),
                     hn::IfThenElse(hn::Or(hn::Le(a, b), hn::IsNaN(a)), a, b));
TRIB_VECTOR_FUNCTION(Gate, (D d, V x, V gate), hn::IfThenZeroElse(hn::Le(gate, hn::Zero(d)), x));
TRIB_VECTOR_FUNCTION(Relu, (D d, V x), Gate::Of(d, x, x));
TRIB_VECTOR_FUNCTION(Negative, (D, V x), hn::Neg(x));
TRIB_VECTOR_FUNCTION(Abs, (D, V x), hn::Abs(x));
TRIB_VECTOR_FUNCTION(Sqrt, (D, V x), hn::Sqrt(x));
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
                                             hn::Add(hn::Set(d, 1), hn::Exp(d, hn::Neg(x)))),
                                     scalar::Sigmoid<T>));
TRIB_VECTOR_FUNCTION(Erf, (D d, V x), ErrorFunction(d, x));
TRIB_VECTOR_FUNCTION(Gelu, (D d, V x), hn::Mul(x, NormalShare(d, x)));
TRIB_VECTOR_FUNCTION(GeluSlope, (D d, V x),
                     hn::MulAdd(Times(d, kGeluScale / 2, x),
                                Exponential(d, Times(d, -0.5, hn::Mul(x, x))), NormalShare(d, x)));
TRIB_VECTOR_FUNCTION(TanhShare, (D d, V x), Sigmoid::Of(d, hn::Mul(x, GeluRise(d, x, 1))));
TRIB_VECTOR_FUNCTION(GeluTanh, (D d, V x), hn::Mul(x, TanhShare::Of(d, x)));
TRIB_VECTOR_FUNCTION(SlopeAtShare, (D d, V x, V share),
                     hn::MulAdd(hn::Mul(x, hn::NegMulAdd(share, share, share)), GeluRise(d, x, 3),
                                share));
TRIB_VECTOR_FUNCTION(GeluTanhSlope, (D d, V x), SlopeAtShare::Of(d, x, TanhShare::Of(d, x)));

#undef TRIB_VECTOR_FUNCTION

// Calls `step(offset, count)` for each vector's worth of `count` floats.
template <typename Step>
HWY_INLINE void InVectors(int64_t count, const Step& step) {
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<float>());
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) step(i, std::integral_constant<int64_t, kLanes>());
  if (i < count) step(i, count - i);
}

// With the number of lanes as a constant, these move a whole vector.
template <typename D, typename Count>
HWY_INLINE auto LoadSome(D d, const void* from, int64_t offset, Count count) {
  const auto* const first = static_cast<const hn::TFromD<D>*>(from) + offset;
  return std::is_integral_v<Count> ? hn::LoadN(d, first, count) : hn::LoadU(d, first);
}

template <typename D, typename Count>
HWY_INLINE void StoreSome(hn::Vec<D> values, D d, void* to, int64_t offset, Count count) {
  auto* const first = static_cast<hn::TFromD<D>*>(to) + offset;
  std::is_integral_v<Count> ? hn::StoreN(values, d, first, count) : hn::StoreU(values, d, first);
}

template <VectorOp kOp>
void Compare(const void* const* inputs, void* output, int64_t count) {
  const hn::ScalableTag<float> d;
  const hn::RebindToUnsigned<decltype(d)> words;
  const hn::Rebind<uint8_t, decltype(d)> bytes;
  InVectors(count, [&, first = inputs[0], second = inputs[1]](int64_t i, auto lanes) HWY_ATTR {
    const auto a = LoadSome(d, first, i, lanes), b = LoadSome(d, second, i, lanes);
    const auto holds = kOp == VectorOp::kEqual  ? hn::Eq(a, b)
                       : kOp == VectorOp::kLess ? hn::Lt(a, b)
                                                : hn::Le(a, b);
    const auto ones = hn::IfThenElseZero(hn::RebindMask(words, holds), hn::Set(words, 1));
    StoreSome(hn::TruncateTo(bytes, ones), bytes, output, i, lanes);
  });
}

void Where(const void* const* inputs, void* output, int64_t count) {
  const hn::ScalableTag<float> d;
  const hn::RebindToUnsigned<decltype(d)> words;
  const hn::Rebind<uint8_t, decltype(d)> bytes;
  InVectors(count, [&, condition = inputs[0], a = inputs[1], b = inputs[2]](int64_t i,
                                                                            auto lanes) HWY_ATTR {
    const auto fails =
        hn::Eq(hn::PromoteTo(words, LoadSome(bytes, condition, i, lanes)), hn::Zero(words));
    StoreSome(hn::IfThenElse(hn::RebindMask(d, fails), LoadSome(d, b, i, lanes),
                             LoadSome(d, a, i, lanes)),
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
      return Compare<VectorOp::kEqual>;
    case VectorOp::kLess:
      return Compare<VectorOp::kLess>;
    case VectorOp::kLessEqual:
      return Compare<VectorOp::kLessEqual>;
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

// Each has two codes: with the running value as its first argument, and as its second.
#define TRIB_EACH_BINARY(F) F(0, Add) F(1, Subtract) F(2, Multiply) F(3, Divide) F(4, Gate)
#define TRIB_EACH_UNARY(F) F(5, Sqrt) F(6, Relu) F(7, Negative) F(8, Abs)
constexpr int CodeOf(int op, int argument) { return Instruction::kFirstOp + 2 * op + argument; }

std::optional<int> Code(SpanKernel kernel, int argument) {
#define TRIB_BINARY(op, Name) \
  if (kernel == &Map<float, Name, 0, 1>) return CodeOf(op, argument);
#define TRIB_UNARY(op, Name) \
  if (kernel == &Map<float, Name, 0>) return CodeOf(op, argument);
  TRIB_EACH_BINARY(TRIB_BINARY)
  TRIB_EACH_UNARY(TRIB_UNARY)
#undef TRIB_BINARY
#undef TRIB_UNARY
  return std::nullopt;
}

// Runs the whole blocks from `first` on, and returns where they end.
template <int kVectors>
int64_t InterpretBlocks(std::span<const Instruction> program, int64_t first, int64_t count) {
  const hn::ScalableTag<float> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  hn::Vec<decltype(d)> x[kVectors] = {};
  for (; first + kVectors * kLanes <= count; first += kVectors * kLanes) {
    for (auto at = program.begin(); at != program.end(); ++at) {
      const auto operand = [&] { return at->memory + (at->advances ? first : 0); };
      float* const memory = operand();
      const auto other = [&](int v) HWY_ATTR { return hn::LoadU(d, memory + v * kLanes); };
#define TRIB_CASE(code, ...)                                                 \
  case code:                                                                 \
    _Pragma("GCC unroll 12") for (int v = 0; v < kVectors; ++v) __VA_ARGS__; \
    break;
#define TRIB_BINARY(op, Name)                                  \
  TRIB_CASE(CodeOf(op, 0), x[v] = Name::Of(d, x[v], other(v))) \
  TRIB_CASE(CodeOf(op, 1), x[v] = Name::Of(d, other(v), x[v]))
#define TRIB_UNARY(op, Name) TRIB_CASE(CodeOf(op, 0), x[v] = Name::Of(d, x[v]))
      switch (at->code) {
        case Instruction::kAddProduct: {
          ++at;
          const float* const factor = operand();
#pragma GCC unroll 12
          for (int v = 0; v < kVectors; ++v)
            x[v] = hn::Add(x[v], hn::Mul(other(v), hn::LoadU(d, factor + v * kLanes)));
          break;
        }
          TRIB_CASE(Instruction::kLoad, x[v] = other(v))
          TRIB_CASE(Instruction::kStore, hn::StoreU(x[v], d, memory + v * kLanes))
          TRIB_EACH_BINARY(TRIB_BINARY)
          TRIB_EACH_UNARY(TRIB_UNARY)
        default:
          __builtin_unreachable();
      }
#undef TRIB_CASE
#undef TRIB_BINARY
#undef TRIB_UNARY
    }
  }
  return first;
}

void Interpret(std::span<const Instruction> program, int64_t count) {
  InterpretBlocks<4>(program, InterpretBlocks<12>(program, 0, count), count);
}

#undef TRIB_EACH_BINARY
#undef TRIB_EACH_UNARY

template <typename T>
T Sum(const T* values, int64_t count) {
  constexpr int64_t kBlock = 512;
  if (count > kBlock) {
    const int64_t half = (count / kBlock + 1) / 2 * kBlock;
    return Sum(values, half) + Sum(values + half, count - half);
  }
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  auto total = hn::Zero(d);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) total = hn::Add(total, hn::LoadU(d, values + i));
  return hn::ReduceSum(d, hn::Add(total, hn::LoadN(d, values + i, count - i)));
}

float SumFloats(const float* values, int64_t count) { return Sum(values, count); }
double SumDoubles(const double* values, int64_t count) { return Sum(values, count); }

template <typename T>
T Greatest(const T* values, int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  auto most = hn::LoadNOr(hn::Set(d, values[0]), d, values, count);
  auto is_nan = hn::IsNaN(most);
  // The last vector overlaps the one before it.
  for (int64_t i = kLanes; i < count; i += kLanes) {
    const auto next = hn::LoadU(d, values + std::min(i, count - kLanes));
    most = hn::Max(most, next);
    is_nan = hn::Or(is_nan, hn::IsNaN(next));
  }
  return hn::AllFalse(d, is_nan) ? hn::ReduceMax(d, most) : Limits<T>::quiet_NaN();
}

float MaxOfFloats(const float* values, int64_t count) { return Greatest(values, count); }
double MaxOfDoubles(const double* values, int64_t count) { return Greatest(values, count); }

bool FloatsAreFinite(const float* values, int64_t count) {
  const hn::ScalableTag<float> d;
  for (int64_t i = 0; i < count; i += static_cast<int64_t>(hn::Lanes(d))) {
    if (!hn::AllTrue(d, hn::IsFinite(hn::LoadN(d, values + i, count - i)))) return false;
  }
  return true;
}

}  // namespace
}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary {

HWY_EXPORT(FindKernel);
HWY_EXPORT(Code);
HWY_EXPORT(Interpret);
HWY_EXPORT(SumFloats);
HWY_EXPORT(SumDoubles);
HWY_EXPORT(MaxOfFloats);
HWY_EXPORT(MaxOfDoubles);
HWY_EXPORT(FloatsAreFinite);

SpanKernel FindVectorKernel(VectorOp op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindKernel)(op, dtype);
}

std::optional<int> FindCode(SpanKernel kernel, int argument) {
  return HWY_DYNAMIC_DISPATCH(Code)(kernel, argument);
}

void RunInstructions(std::span<const Instruction> program, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Interpret)(program, count);
}

float VectorSum(const float* values, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(SumFloats)(values, count);
}

double VectorSum(const double* values, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(SumDoubles)(values, count);
}

float VectorMax(const float* values, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(MaxOfFloats)(values, count);
}

double VectorMax(const double* values, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(MaxOfDoubles)(values, count);
}

bool AllFinite(const float* values, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(FloatsAreFinite)(values, count);
}

}  // namespace tributary
#endif
