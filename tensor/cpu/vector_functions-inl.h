// The simple functions of vectors, which both an op's kernel and the register loop apply. Highway
// includes it once for each instruction set.
#if defined(TRIBUTARY_TENSOR_CPU_VECTOR_FUNCTIONS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TRIBUTARY_TENSOR_CPU_VECTOR_FUNCTIONS_INL_H_
#undef TRIBUTARY_TENSOR_CPU_VECTOR_FUNCTIONS_INL_H_
#else
#define TRIBUTARY_TENSOR_CPU_VECTOR_FUNCTIONS_INL_H_
#endif

#include <cstdint>
#include <type_traits>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tributary::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#define TRIB_VECTOR_FUNCTION(Name, parameters, ...)               \
  struct Name {                                                   \
    template <typename D, typename V, typename T = hn::TFromD<D>> \
    static HWY_INLINE V Of parameters {                           \
      return __VA_ARGS__;                                         \
    }                                                             \
  }

TRIB_VECTOR_FUNCTION(Add, (D, V a, V b), hn::Add(a, b));
TRIB_VECTOR_FUNCTION(Subtract, (D, V a, V b), hn::Sub(a, b));
TRIB_VECTOR_FUNCTION(Multiply, (D, V a, V b), hn::Mul(a, b));
TRIB_VECTOR_FUNCTION(Divide, (D, V a, V b), hn::Div(a, b));
TRIB_VECTOR_FUNCTION(Maximum, (D, V a, V b),
                     hn::IfThenElse(hn::Or(hn::Ge(a, b), hn::IsNaN(a)), a, b));
TRIB_VECTOR_FUNCTION(Minimum, (D, V a, V b),
                     hn::IfThenElse(hn::Or(hn::Le(a, b), hn::IsNaN(a)), a, b));
TRIB_VECTOR_FUNCTION(Equal, (D d, V a, V b), hn::VecFromMask(d, hn::Eq(a, b)));
TRIB_VECTOR_FUNCTION(Less, (D d, V a, V b), hn::VecFromMask(d, hn::Lt(a, b)));
TRIB_VECTOR_FUNCTION(LessEqual, (D d, V a, V b), hn::VecFromMask(d, hn::Le(a, b)));
TRIB_VECTOR_FUNCTION(Gate, (D d, V x, V gate), hn::IfThenZeroElse(hn::Le(gate, hn::Zero(d)), x));
TRIB_VECTOR_FUNCTION(Relu, (D d, V x), Gate::Of(d, x, x));
TRIB_VECTOR_FUNCTION(Negative, (D, V x), hn::Neg(x));
TRIB_VECTOR_FUNCTION(Abs, (D, V x), hn::Abs(x));
TRIB_VECTOR_FUNCTION(Sqrt, (D, V x), hn::Sqrt(x));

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

// The lanes of a condition as booleans, and back.
template <typename D, typename Count>
HWY_INLINE void StoreCondition(hn::Vec<D> condition, D /*d*/, void* to, int64_t offset,
                               Count count) {
  const hn::RebindToUnsigned<D> words;
  const hn::Rebind<uint8_t, D> bytes;
  StoreSome(hn::TruncateTo(bytes, hn::ShiftRight<31>(hn::BitCast(words, condition))), bytes, to,
            offset, count);
}

template <typename D, typename Count>
HWY_INLINE auto LoadCondition(D d, const void* from, int64_t offset, Count count) {
  const hn::RebindToUnsigned<D> words;
  const auto ones = hn::PromoteTo(words, LoadSome(hn::Rebind<uint8_t, D>(), from, offset, count));
  return hn::BitCast(d, hn::Sub(hn::Zero(words), ones));
}

}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
