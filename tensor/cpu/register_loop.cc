#include "tensor/cpu/register_loop.h"

#include <algorithm>
#include <type_traits>

#include "tensor/cpu/vector_math.h"
#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/register_loop.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "tensor/cpu/vector_functions-inl.h"
// clang-format on

#ifndef TRIB_EACH_BINARY
#define TRIB_EACH_BINARY(F) \
  F(Add)                    \
  F(Subtract) F(Multiply) F(Divide) F(Maximum) F(Minimum) F(Gate) F(Equal) F(Less) F(LessEqual)
#define TRIB_EACH_UNARY(F) F(Sqrt) F(Relu) F(Negative) F(Abs)

namespace tributary {
namespace {

// Each op has two codes: with the running value as its first argument, and as its second.
constexpr int CodeOf(VectorOp op, int argument) {
  return Instruction::kFirstOp + 2 * static_cast<int>(op) + argument;
}

}  // namespace
}  // namespace tributary
#endif

HWY_BEFORE_NAMESPACE();
namespace tributary::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);

// Runs the program on the block that starts at element `first` of a run. If it `kIsCut`, the block
// has only `count` elements.
template <int kVectors, bool kIsCut>
HWY_INLINE void RunBlock(std::span<const Instruction> program, int64_t run, int64_t first,
                         int64_t count) {
  const auto lanes = [count](int v) {
    if constexpr (kIsCut) {
      return std::clamp<int64_t>(count - v * kLanes, 0, kLanes);
    } else {
      return std::integral_constant<int64_t, kLanes>();
    }
  };
  const auto offset = [=](const Instruction& at) {
    return at.offsets[run] + (at.advances ? first : 0);
  };
  // Calls `use` with a function that gives each vector of an instruction's operand.
  const auto with = [&](const Instruction& at, const auto& use) HWY_ATTR
      __attribute__((always_inline)) {
        const float* const memory = static_cast<const float*>(at.memory) + offset(at);
        if (at.is_number)
          return use([number = hn::Set(kTag, *memory)](int /*v*/) HWY_ATTR { return number; });
        use([&](int v) HWY_ATTR { return LoadSome(kTag, memory, v * kLanes, lanes(v)); });
      };
  hn::Vec<decltype(kTag)> x[kVectors] = {};
#define TRIB_EACH(...) _Pragma("GCC unroll 12") for (int v = 0; v < kVectors; ++v) __VA_ARGS__
#define TRIB_WITH(at, operand, ...) \
  with(at, [&](const auto& operand) HWY_ATTR __attribute__((always_inline)) { __VA_ARGS__; })
#define TRIB_BINARY(Name)                                                    \
  case CodeOf(VectorOp::k##Name, 0):                                         \
    TRIB_WITH(*at, other, TRIB_EACH(x[v] = Name::Of(kTag, x[v], other(v)))); \
    break;                                                                   \
  case CodeOf(VectorOp::k##Name, 1):                                         \
    TRIB_WITH(*at, other, TRIB_EACH(x[v] = Name::Of(kTag, other(v), x[v]))); \
    break;
#define TRIB_UNARY(Name)                    \
  case CodeOf(VectorOp::k##Name, 0):        \
    TRIB_EACH(x[v] = Name::Of(kTag, x[v])); \
    break;
  for (auto at = program.begin(); at != program.end(); ++at) {
    void* const memory = at->memory;
    switch (at->code) {
      case Instruction::kLoad:
        TRIB_WITH(*at, other, TRIB_EACH(x[v] = other(v)));
        break;
      case Instruction::kStore: {
        const int64_t to = offset(*at);
        TRIB_EACH(StoreSome(x[v], kTag, memory, to + v * kLanes, lanes(v)));
        break;
      }
      case Instruction::kLoadCondition: {
        const int64_t from = offset(*at);
        TRIB_EACH(x[v] = LoadCondition(kTag, memory, from + v * kLanes, lanes(v)));
        break;
      }
      case Instruction::kStoreCondition: {
        const int64_t to = offset(*at);
        TRIB_EACH(StoreCondition(x[v], kTag, memory, to + v * kLanes, lanes(v)));
        break;
      }
      case Instruction::kCall:
        TRIB_EACH(hn::StoreU(x[v], kTag, static_cast<float*>(memory) + v * kLanes));
        at->kernel(&memory, memory, count);
        TRIB_EACH(x[v] = hn::LoadU(kTag, static_cast<float*>(memory) + v * kLanes));
        break;
      case Instruction::kAddProduct:
        TRIB_WITH(at[0], a,
                  TRIB_WITH(at[1], b, TRIB_EACH(x[v] = hn::Add(x[v], hn::Mul(a(v), b(v))))));
        ++at;
        break;
      case Instruction::kSelect:
        TRIB_WITH(at[0], a,
                  TRIB_WITH(at[1], b, TRIB_EACH(x[v] = hn::BitwiseIfThenElse(x[v], a(v), b(v)))));
        ++at;
        break;
        TRIB_EACH_BINARY(TRIB_BINARY)
        TRIB_EACH_UNARY(TRIB_UNARY)
      default:
        __builtin_unreachable();
    }
  }
#undef TRIB_EACH
#undef TRIB_WITH
#undef TRIB_BINARY
#undef TRIB_UNARY
}

void Interpret(std::span<const Instruction> program, int64_t runs, int64_t length) {
  for (int64_t run = 0; run < runs; ++run) {
    int64_t first = 0;
    for (; first + 12 * kLanes <= length; first += 12 * kLanes)
      RunBlock<12, false>(program, run, first, 12 * kLanes);
    for (; first + 4 * kLanes <= length; first += 4 * kLanes)
      RunBlock<4, false>(program, run, first, 4 * kLanes);
    if (first < length) RunBlock<4, true>(program, run, first, length - first);
  }
}

}  // namespace
}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary {

HWY_EXPORT(Interpret);

std::optional<int> FindCode(SpanKernel kernel, int argument) {
  const auto is = [kernel](VectorOp op) { return kernel == FindVectorKernel(op, DType::kFloat32); };
#define TRIB_FIND(Name) \
  if (is(VectorOp::k##Name)) return CodeOf(VectorOp::k##Name, argument);
  TRIB_EACH_BINARY(TRIB_FIND)
  TRIB_EACH_UNARY(TRIB_FIND)
#undef TRIB_FIND
  return is(VectorOp::kWhere) ? std::optional<int>(Instruction::kSelect) : std::nullopt;
}

void RunInstructions(std::span<const Instruction> program, int64_t runs, int64_t length) {
  HWY_DYNAMIC_DISPATCH(Interpret)(program, runs, length);
}

}  // namespace tributary
#endif
