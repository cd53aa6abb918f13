#include <limits>
#include <numbers>

#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

// Primitives in terms of fewer primitives, so that a kind needs only those. They may round
// differently from the kernels. No derivative passes through them: the primitive's own rule serves.
namespace tributary {
namespace {

using A = const Application&;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor WithSignOf(const Tensor& x, const Tensor& magnitude) {
  return Where(x < 0, -magnitude, magnitude);
}

Tensor RoundToEven(A a) {
  if (!IsFloating(a.result)) return a[0];
  const Tensor below = Floor(a[0]);
  const Tensor rest = a[0] - below;
  const Tensor is_odd = Floor(below * 0.5) < below * 0.5;
  return Where((rest > 0.5) | (Equal(rest, 0.5) & is_odd), below + 1, below);
}

void AddArithmetic(OpTable& t) {
  t.AddFallback("subtract", [](A a) { return a[0] + -a[1]; });
  t.AddFallback("abs", [](A a) { return WithSignOf(a[0], a[0]); });
  t.AddFallback("sign",
                [](A a) { return Where(a[0] > 0, 1, Where(a[0] < 0, -OnesLike(a[0]), a[0])); });
  t.AddFallback("maximum", [](A a) { return Where((a[1] < a[0]) | IsNan(a[0]), a[0], a[1]); });
  t.AddFallback("minimum", [](A a) { return Where((a[0] < a[1]) | IsNan(a[0]), a[0], a[1]); });
  t.AddFallback("ceil", [](A a) { return -Floor(-a[0]); });
  t.AddFallback("trunc", [](A a) { return WithSignOf(a[0], Floor(Abs(a[0]))); });
  t.AddFallback("ops.round", RoundToEven);
  t.AddFallback("remainder", [](A a) { return a[0] - FloorDivide(a[0], a[1]) * a[1]; });
  t.AddFallback("fmod", [](A a) { return WithSignOf(a[0], Remainder(Abs(a[0]), Abs(a[1]))); });
  t.AddFallback("copysign", [](A a) { return Where(SignBit(a[1]), -Abs(a[0]), Abs(a[0])); });
  for (const char* const name : {"stop_gradient", "ops.distinct"})
    t.AddFallback(name, [](A a) { return a[0]; });
  t.AddFallback("ops.mixed_matmul", [](A a) {
    return Apply("ops.matmul", {AsType(a[0], a.result), AsType(a[1], a.result)}, a.attributes);
  });
}

void AddLogic(OpTable& t) {
  t.AddFallback("not_equal", [](A a) { return ~Equal(a[0], a[1]); });
  t.AddFallback("less_equal", [](A a) { return (a[0] < a[1]) | Equal(a[0], a[1]); });
  t.AddFallback("isnan", [](A a) { return NotEqual(a[0], a[0]); });
  t.AddFallback("isinf", [](A a) { return Equal(Abs(a[0]), kInfinity); });
  t.AddFallback("isfinite", [](A a) { return Abs(a[0]) < kInfinity; });
  t.AddFallback("signbit", [](A a) { return (a[0] < 0) | (1.0 / a[0] < 0); });
  t.AddFallback("bitwise_or", [](A a) { return ~(~a[0] & ~a[1]); });
  t.AddFallback("bitwise_xor", [](A a) { return (a[0] | a[1]) & ~(a[0] & a[1]); });
}

void AddFunctions(OpTable& t) {
  t.AddFallback("nn.relu", [](A a) { return Where(a[0] <= 0, 0, a[0]); });
  t.AddFallback("ops.gate", [](A a) { return Where(a[1] <= 0, 0, a[0]); });
  t.AddFallback("nn.sigmoid", [](A a) { return 1 / (1 + Exp(-a[0])); });
  t.AddFallback("ops.softplus", [](A a) { return nn::Relu(a[0]) + Log1p(Exp(-Abs(a[0]))); });
  t.AddFallback("expm1", [](A a) { return Exp(a[0]) - 1; });
  t.AddFallback("log1p", [](A a) { return Log(1 + a[0]); });
  t.AddFallback("log2", [](A a) { return Log(a[0]) * std::numbers::log2e; });
  t.AddFallback("log10", [](A a) { return Log(a[0]) * std::numbers::log10e; });
  t.AddFallback("erfc", [](A a) { return 1 - Erf(a[0]); });
  t.AddFallback("hypot", [](A a) { return Sqrt(a[0] * a[0] + a[1] * a[1]); });
  t.AddFallback("cos", [](A a) { return Sin(a[0] + std::numbers::pi / 2); });
  t.AddFallback("tan", [](A a) { return Sin(a[0]) / Cos(a[0]); });
  t.AddFallback("asin", [](A a) { return Atan2(a[0], Sqrt((1 - a[0]) * (1 + a[0]))); });
  t.AddFallback("acos", [](A a) { return Atan2(Sqrt((1 - a[0]) * (1 + a[0])), a[0]); });
  t.AddFallback("atan", [](A a) { return Atan2(a[0], 1); });
  t.AddFallback("sinh", [](A a) { return (Exp(a[0]) - Exp(-a[0])) * 0.5; });
  t.AddFallback("cosh", [](A a) { return (Exp(a[0]) + Exp(-a[0])) * 0.5; });
  t.AddFallback("tanh", [](A a) { return 2 * nn::Sigmoid(2 * a[0]) - 1; });
  t.AddFallback("asinh", [](A a) { return WithSignOf(a[0], Log(Abs(a[0]) + Hypot(a[0], 1))); });
  t.AddFallback("acosh", [](A a) { return Log(a[0] + Sqrt((a[0] - 1) * (a[0] + 1))); });
  t.AddFallback("atanh", [](A a) { return Log((1 + a[0]) / (1 - a[0])) * 0.5; });
}

int AxisOf(A a) { return static_cast<int>(std::get<int64_t>(a.attributes[0])); }
Shape SizesOf(A a) { return {a.operands.begin() + 1, a.operands.end()}; }
int64_t LengthOf(const Tensor& x, int axis) {
  return RequireConstantInts(Dim(x, axis), "for this kind of tensor, the size of the axis")[0];
}

Tensor SumTo(A a) {
  const Shape shape = SizesOf(a);
  const int64_t extra = a[0].rank() - std::ssize(shape);
  Dims axes;
  for (int64_t i = 0; i < a[0].rank(); ++i) {
    if (i < extra || (!shape[i - extra].Is(Dim(a[0], i)) &&
                      RequireConstantInts(shape[i - extra], "the shape to sum to")[0] == 1)) {
      axes.push_back(i);
    }
  }
  return Reshape(Sum(a[0], axes, a.result), shape);
}

// Combines halves until one element is left, so its depth is the logarithm of their number.
template <Tensor (*kCombine)(const Tensor&, const Tensor&, Caller), int kEmpty>
Tensor ByHalves(A a) {
  Tensor x = MergeToLast(a[0], std::get<Dims>(a.attributes[0]));
  const int last = x.rank() - 1;
  if (LengthOf(x, last) == 0) x = PadAxis(x, last, 0, 1, "constant", kEmpty);
  for (int64_t size = LengthOf(x, last); size > 1; size -= size / 2) {
    const Tensor pairs = kCombine(Narrow(x, last, 0, size / 2), Narrow(x, last, size / 2, size / 2),
                                  CurrentCaller());
    x = size % 2 == 0 ? pairs : Concat({pairs, Narrow(x, last, size - 1, 1)}, last);
  }
  return Squeeze(x, last);
}

Tensor ArgExtreme(A a) {
  const Tensor& x = a[0];
  const Tensor best =
      std::get<bool>(a.attributes[1]) ? Max(x, AxisOf(a), true) : Min(x, AxisOf(a), true);
  return Min(Where(Equal(x, best) | IsNan(x), PositionsAlong(x, AxisOf(a)), Dim(x, AxisOf(a))),
             AxisOf(a));
}

// After each step, `b` has taken in twice as many of its predecessors, and `a` is their factor.
Tensor Scan(Tensor a, Tensor b, int axis, bool reverse) {
  const int64_t size = LengthOf(b, axis);
  for (int64_t step = 1; step < size; step *= 2) {
    const auto earlier = [&](const Tensor& x) {
      return Narrow(x, axis, reverse ? step : 0, size - step);
    };
    const auto later = [&](const Tensor& x) {
      return Narrow(x, axis, reverse ? 0 : step, size - step);
    };
    const auto with_later = [&](const Tensor& x, const Tensor& changed) {
      const Tensor done = Narrow(x, axis, reverse ? size - step : 0, step);
      return Concat(reverse ? Tensors{changed, done} : Tensors{done, changed}, axis);
    };
    b = with_later(b, (a.defined() ? later(a) * earlier(b) : earlier(b)) + later(b));
    if (a.defined()) a = with_later(a, later(a) * earlier(a));
  }
  return b;
}

Tensor SegmentOf(const Tensor& offsets, const Tensor& total) {
  return SegmentRepeat(Iota(Dim(offsets, 0) - 1), offsets, total);
}

void AddArrays(OpTable& t) {
  t.AddFallback("ops.expect_shape", [](A a) { return Reshape(a[0], SizesOf(a)); });
  t.AddFallback("ops.sum_to_shape", SumTo);
  t.AddFallback("ops.narrow", [](A a) {
    return Take(a[0], a[1] + Iota(a[2]) * std::get<int64_t>(a.attributes[1]), AxisOf(a));
  });
  t.AddFallback("ops.product", ByHalves<Multiply, 1>);
  t.AddFallback("ops.max", ByHalves<Maximum, 0>);
  t.AddFallback("ops.max_or_zero", ByHalves<Maximum, 0>);
  t.AddFallback("ops.min", ByHalves<Minimum, 0>);
  t.AddFallback("ops.arg_extreme", ArgExtreme);
  t.AddFallback("ops.cumulative_sum",
                [](A a) { return Scan({}, a[0], AxisOf(a), std::get<bool>(a.attributes[1])); });
  t.AddFallback("ops.recurrence",
                [](A a) { return Scan(a[0], a[1], AxisOf(a), std::get<bool>(a.attributes[1])); });
  t.AddFallback("ops.segment_repeat", [](A a) { return Take(a[0], SegmentOf(a[1], a[2]), 0); });
  t.AddFallback("ops.segment_sum", [](A a) {
    Shape shape = ShapeOf(a[0]);
    const Tensor segments = SegmentOf(a[1], std::exchange(shape[0], Dim(a[1], 0) - 1));
    return Scatter(Zeros(shape, a.result), segments, a[0], 0, true);
  });
}

}  // namespace

void AddFallbacks(OpTable& table) {
  AddArithmetic(table);
  AddLogic(table);
  AddFunctions(table);
  AddArrays(table);
}

}  // namespace tributary
