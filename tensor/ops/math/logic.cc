#include <cmath>
#include <concepts>

#include "tensor/core_functions.h"
#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/vector_math.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

using scalar::Integer;

template <typename T>
concept Arithmetic = std::is_arithmetic_v<T>;

Tensor Truth(const Tensor& x) { return Cast(x, DType::kBool, x.weak()); }
Tensor LogicalNotOp(const Tensor& x) { return Apply("bitwise_invert", {Truth(x)}); }

Tensor LogicalAndOp(const Tensor& a, const Tensor& b) { return Truth(a) & Truth(b); }
Tensor LogicalOrOp(const Tensor& a, const Tensor& b) { return Truth(a) | Truth(b); }
Tensor LogicalXorOp(const Tensor& a, const Tensor& b) { return NotEqual(Truth(a), Truth(b)); }

template <Integer T>
T ShiftCount(T count) {
  if (count < T{0}) throw Error("arithmetic", "negative shift count");
  return count;
}

void AddComparisons(OpTable& table) {
  constexpr Promotion kPromotion = Promotion::kComparison;
  Elementwise(table, "equal(x1, x2)", kPromotion,
              []<typename T>(const T& a, const T& b) { return a == b; })
      .Vectorized(VectorOp::kEqual)
      .WithTraits({.algebra = Algebra::kEqual, .linearity = Linearity::kGuard})
      .PiecewiseConstant();
  Elementwise(table, "not_equal(x1, x2)", kPromotion,
              []<typename T>(const T& a, const T& b) { return a != b; })
      .WithTraits({.linearity = Linearity::kGuard})
      .PiecewiseConstant();
  Elementwise(table, "less(x1, x2)", kPromotion,
              []<typename T>(const T& a, const T& b) { return a < b; })
      .Vectorized(VectorOp::kLess)
      .PiecewiseConstant();
  Elementwise(table, "less_equal(x1, x2)", kPromotion,
              []<typename T>(const T& a, const T& b) { return a <= b; })
      .Vectorized(VectorOp::kLessEqual)
      .PiecewiseConstant();
  table.Define("greater(x1, x2)", +[](const Tensor& a, const Tensor& b) { return b < a; });
  table.Define("greater_equal(x1, x2)", +[](const Tensor& a, const Tensor& b) { return b <= a; });

  Elementwise(table, "isnan(x)", Promotion::kNone,
              []<Arithmetic T>(T x) { return scalar::IsNan(x); })
      .WithTraits({.linearity = Linearity::kGuard})
      .PiecewiseConstant();
  Elementwise(table, "signbit(x)", Promotion::kNone, []<Arithmetic T>(T x) -> bool {
    return std::signbit(static_cast<double>(x));
  }).PiecewiseConstant();
  Elementwise(table, "isinf(x)", Promotion::kNone, []<Arithmetic T>(T x) -> bool {
    return std::isinf(x);
  }).PiecewiseConstant();
  Elementwise(table, "isfinite(x)", Promotion::kNone,
              []<Arithmetic T>(T x) -> bool { return std::isfinite(x); })
      .WithTraits({.linearity = Linearity::kGuard})
      .PiecewiseConstant();
}

void AddBitwise(OpTable& table) {
  constexpr Promotion kPromotion = Promotion::kCommon;
  Elementwise(table, "bitwise_and(x1, x2)", kPromotion, []<std::integral T>(T a, T b) -> T {
    return a & b;
  }).PiecewiseConstant();
  Elementwise(table, "bitwise_or(x1, x2)", kPromotion, []<std::integral T>(T a, T b) -> T {
    return a | b;
  }).PiecewiseConstant();
  Elementwise(table, "bitwise_xor(x1, x2)", kPromotion, []<std::integral T>(T a, T b) -> T {
    return a ^ b;
  }).PiecewiseConstant();
  Elementwise(table, "bitwise_invert(x)", kPromotion, []<std::integral T>(T x) -> T {
    return x ^ static_cast<T>(-1);
  }).PiecewiseConstant();
  Elementwise(table, "bitwise_left_shift(x1, x2)", Promotion::kArithmetic,
              []<Integer T>(T a, T b) -> T {
                return ShiftCount(b) < 64 ? static_cast<uint64_t>(a) << b : 0;
              })
      .OnPythonScalars([]<std::same_as<int64_t> T>(T a, T b) {
        return scalar::Checked(__int128{a} << std::min<T>(ShiftCount(b), 64));
      })
      .FailsOnIntegers()
      .PiecewiseConstant();
  Elementwise(table, "bitwise_right_shift(x1, x2)", Promotion::kArithmetic,
              []<Integer T>(T a, T b) -> T { return int64_t{a} >> std::min<T>(ShiftCount(b), 63); })
      .FailsOnIntegers()
      .PiecewiseConstant();
  table.Define("logical_and(x1, x2)", LogicalAndOp);
  table.Define("logical_or(x1, x2)", LogicalOrOp);
  table.Define("logical_xor(x1, x2)", LogicalXorOp);
  table.Define("logical_not(x)", LogicalNotOp);
  table.AddSpelling("invert", "bitwise_invert");
  table.AddSpelling("bitwise_not", "bitwise_invert");
  table.AddSpelling("left_shift", "bitwise_left_shift");
  table.AddSpelling("right_shift", "bitwise_right_shift");
}

TensorSpec EnsureType(const OpSite& site) {
  const TensorSpec& condition = site.operands[0];
  if (condition.dtype != DType::kBool || !condition.is_scalar()) {
    throw Error("type", "expected one boolean, not ", condition);
  }
  return condition;
}

Kernel EnsureKernel(const OpSite& site) {
  return {[message = site.text(0)](const Buffers& buffers) {
    if (!*buffers.in<bool>(0)) throw Error("value", message);
    *buffers.out<bool>() = true;
  }};
}

Tensor IsCloseOp(const Tensor& a, const Tensor& b, const Tensor& rtol, const Tensor& atol,
                 bool equal_nan) {
  const Tensor x = AsFloating(Strong(a));
  const Tensor near = Equal(a, b) | ((Abs(x - b) <= atol + rtol * Abs(b)) & IsFinite(b));
  return equal_nan ? near | (IsNan(a) & IsNan(b)) : near;
}

Tensor AllCloseOp(const Tensor& a, const Tensor& b, const Tensor& rtol, const Tensor& atol,
                  bool equal_nan) {
  return All(IsClose(a, b, rtol, atol, equal_nan));
}

Tensor NanToNumOp(const Tensor& x, const Tensor& nan, const std::optional<Tensor>& posinf,
                  const std::optional<Tensor>& neginf) {
  if (!IsFloating(x.dtype())) return x;
  const double largest = LimitsOf(x.dtype()).max;
  const Tensor capped = Where(x > largest, posinf.value_or(largest), x);
  return Where(IsNan(x), nan, Where(x < -largest, neginf.value_or(-largest), capped));
}

TensorSpec WhereType(const OpSite& site) {
  const std::vector<TensorSpec>& operands = site.operands;
  if (operands[0].dtype != DType::kBool) {
    throw Error("type", "the condition must be boolean, not ", operands[0]);
  }
  RequireSameDType({{operands[1], operands[2]}});
  return ElementwiseResult(site, operands[1].dtype);
}

SpanKernel WhereKernel(const OpSite& site) {
  if (const SpanKernel vector = FindVectorKernel(VectorOp::kWhere, site.result.dtype))
    return vector;
  return VisitDType(site.result.dtype, []<typename T>() {
    using Select = decltype([](bool condition, const T& a, const T& b) -> T {
      // Both are read first, so that the loop has no branch.
      T first = a, second = b;
      return condition ? first : second;
    });
    return ScalarKernelOf<Select, bool, T, T>()->kernel;
  });
}

Tensor WhereOp(const Tensor& condition, const Tensor& a, const Tensor& b) {
  if (condition.weak() && condition.is_dense() && a.spec() == b.spec() && a.rank() == 0) {
    return condition.As<bool>() ? a : b;
  }
  // Arrays made from Python floats alone are float32, like all new floating arrays.
  if (condition.rank() > 0 && a.weak() && b.weak() &&
      IsFloating(PromoteDTypes(a.dtype(), b.dtype()))) {
    return Where(condition, AsType(a, DType::kFloat32), b);
  }
  return Apply("ops.where", {Truth(condition), a, b});
}

}  // namespace

void Ensure(const Tensor& condition, const std::string& message) {
  Apply("ops.ensure", {condition.rank() > 0 ? All(condition) : Truth(condition)}, {message});
}

void AddLogicOps(OpTable& table) {
  AddComparisons(table);
  AddBitwise(table);
  table.AddPrimitive(
      "ops.where(condition, x1, x2)",
      {.promotion = Promotion::kBranches,
       .type = WhereType,
       .span = WhereKernel,
       .pullback = [](const Primal& p, int i,
                      const Tensor& g) { return i == 1 ? Where(p[0], g, 0) : Where(p[0], 0, g); },
       .pushforward = Diagonal,
       .traits = {.linearity = Linearity::kLinear, .moves_elements = true, .selects = true}});
  table.Define("where(condition, x1, x2)", WhereOp);
  table.AddPrimitive("ops.ensure(condition, message: str)",
                     {.type = EnsureType,
                      .kernel = EnsureKernel,
                      .can_fail = Always,
                      .batching = [](const Batch& b) {
                        return Repeated(Apply(b.op, {All(b[0])}, b.attributes), b.size);
                      }});
  table.Define("isclose(x1, x2, rtol=1e-05, atol=1e-08, equal_nan=False)", IsCloseOp);
  table.Define("allclose(x1, x2, rtol=1e-05, atol=1e-08, equal_nan=False)", AllCloseOp);
  table.Define("nan_to_num(x, *, nan=0.0, posinf=None, neginf=None)", NanToNumOp);
}

}  // namespace tributary
