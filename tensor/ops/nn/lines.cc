#include "tensor/ops/nn/lines.h"

#include <cmath>
#include <numeric>

#include "tensor/core_functions.h"
#include "tensor/cpu/lines.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/secrecy.h"

namespace tributary {
namespace {

Dims AxesFrom(int64_t first, const Tensor& x) {
  Dims axes(x.rank() - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

// The first axis holds a dataset's rows, and the disclosure rules must see each sum over those.
bool HasPrimitive(const Tensor& x, const Dims& axes) {
  if (x.spec().ragged_depth > 0 || IsSecret(x) || !IsFloating(x.dtype()) || axes.empty() ||
      std::ssize(axes) >= x.rank()) {
    return false;
  }
  return SortedAxes(x, axes) == AxesFrom(x.rank() - std::ssize(axes), x);
}

// The axes of a primitive's lines, and sums along them.
class Line {
 public:
  Line(const Tensor& x, const Attributes& attributes)
      : axes_(AxesFrom(std::get<int64_t>(attributes[0]), x)),
        centres_(attributes.size() > 1 && std::get<bool>(attributes[1])) {}
  template <typename Call>
  explicit Line(const Call& call) : Line(call[0], call.attributes) {}

  const Dims& axes() const { return axes_; }
  Tensor Total(const Tensor& x) const { return Sum(x, axes_, {}, true); }
  Tensor Average(const Tensor& x) const { return Mean(x, axes_, true); }
  Tensor Centred(const Tensor& x) const { return centres_ ? x - Average(x) : x; }
  Tensor Root(const Tensor& x, const Tensor& epsilon) const {
    return Sqrt(Average(Square(Centred(x))) + epsilon);
  }

 private:
  Dims axes_;
  bool centres_;
};

// The shift cancels in the result, so no gradient needs to pass through it.
Tensor Shifted(const Tensor& x, const Dims& axes) {
  return x - StopGradient(MaxOrZero(x, axes, true));
}

Tensor SoftmaxInSteps(const Tensor& x, const Dims& axes) {
  const Tensor weights = Exp(Shifted(x, axes));
  return weights / Sum(weights, axes, {}, true);
}

Tensor LogSoftmaxInSteps(const Tensor& x, const Dims& axes) {
  const Tensor shifted = Shifted(x, axes);
  return shifted - Log(Sum(Exp(shifted), axes, {}, true));
}

// These two Jacobians are symmetric, so each function serves both modes.
Tensor ThroughSoftmax(const Line& line, const Tensor& g, const Tensor& y) {
  return y * (g - line.Total(g * y));
}

Tensor ThroughStandardize(const Line& line, const Tensor& g, const Tensor& x,
                          const Tensor& epsilon) {
  const Tensor root = line.Root(x, epsilon), y = line.Centred(x) / root;
  return (line.Centred(g) - y * line.Average(g * y)) / root;
}

// The Hessian of the sum of `p[0] * standardize(p[1])`, times `c`.
Tensor StandardizeCurvature(const Primal& p, const Tensor& c) {
  const Line line(p);
  const Tensor root = line.Root(p[1], p[2]), y = line.Centred(p[1]) / root;
  const Tensor first = line.Centred(p[0]), second = line.Centred(c);
  const Tensor a = line.Average(first * y), b = line.Average(second * y);
  return (y * (3 * a * b - line.Average(first * second)) - b * first - a * second) / Square(root);
}

// The derivative by epsilon of a standardisation, or of its backward op.
Tensor ByEpsilon(const Primal& p) {
  const Line line(p);
  const Tensor& x = p.operands.end()[-2];
  const Tensor root = line.Root(x, p.operands.back()), y = line.Centred(x) / root;
  const Tensor plain = p.result / (-2 * Square(root));
  return p.operands.size() == 2 ? plain
                                : plain + y * line.Average(p[0] * y) / (root * Square(root));
}

// The sum of what `rule` gives for each operand that has a tangent.
template <Pullback kRule>
Tensor ByOperand(const Op& /*op*/, const Primal& p, const Tensors& tangents) {
  Tensor total;
  for (int i = 0; i < std::ssize(tangents); ++i) {
    if (tangents[i].defined()) total = AddTangents(total, kRule(p, i, tangents[i]));
  }
  return total;
}

// The first `kArrays` operands have one shape, and any other is a scalar.
template <int kArrays>
TensorSpec LineType(const OpSite& site) {
  RequireSameDType(site);
  RequireFloating(site.operands[0]);
  RequireAxis(site.operands[0], site.integer(0));
  for (int i = 1; i < std::ssize(site.operands); ++i)
    RequireShape(i < kArrays ? site.dims(0) : Dims(), site.dims(i));
  return site.operands[kArrays - 1];
}

template <LineOp kOp, int kArrays, Pullback kPushforward>
void Add(OpTable& table, std::string_view declaration, Fallback fallback, Pullback pullback) {
  table.AddPrimitive(declaration,
                     {.promotion = Promotion::kCommon,
                      .type = LineType<kArrays>,
                      .kernel = [](const OpSite& site) { return LineKernel(kOp, site); },
                      .fallback = fallback,
                      .pullback = pullback,
                      .pushforward = ByOperand<kPushforward>,
                      .traits = {.rows = RowRule::kAlongAxis},
                      .batching = [](const Batch& b) { return BatchAlongAxes(b, kArrays); }});
}

using A = const Application&;
using P = const Primal&;
using T = const Tensor&;

void AddSoftmax(OpTable& table) {
  constexpr Pullback kForward = [](P p, int, T t) { return ThroughSoftmax(Line(p), t, p.result); };
  Add<LineOp::kSoftmax, 1, kForward>(
      table, "ops.softmax(x, axis: int)", [](A a) { return SoftmaxInSteps(a[0], Line(a).axes()); },
      [](P p, int, T g) { return Apply("ops.softmax_backward", {g, p.result}, p.attributes); });
  constexpr Pullback kBackward = [](P p, int i, T t) {
    const Line line(p);
    return i == 0 ? ThroughSoftmax(line, t, p[1])
                  : t * (p[0] - line.Total(p[0] * p[1])) - p[1] * line.Total(p[0] * t);
  };
  Add<LineOp::kSoftmaxBackward, 2, kBackward>(
      table, "ops.softmax_backward(g, y, axis: int)",
      [](A a) { return ThroughSoftmax(Line(a), a[0], a[1]); },
      [](P p, int i, T c) {
        const Line line(p);
        return i == 0 ? ThroughSoftmax(line, c, p[1])
                      : c * (p[0] - line.Total(p[0] * p[1])) - p[0] * line.Total(c * p[1]);
      });
}

void AddLogSoftmax(OpTable& table) {
  constexpr Pullback kForward = [](P p, int, T t) { return t - Line(p).Total(t * Exp(p.result)); };
  Add<LineOp::kLogSoftmax, 1, kForward>(
      table, "ops.log_softmax(x, axis: int)",
      [](A a) { return LogSoftmaxInSteps(a[0], Line(a).axes()); },
      [](P p, int, T g) { return Apply("ops.log_softmax_backward", {g, p.result}, p.attributes); });
  constexpr Pullback kBackward = [](P p, int i, T t) {
    return i == 0 ? t - Exp(p[1]) * Line(p).Total(t) : -t * Exp(p[1]) * Line(p).Total(p[0]);
  };
  Add<LineOp::kLogSoftmaxBackward, 2, kBackward>(
      table, "ops.log_softmax_backward(g, y, axis: int)",
      [](A a) { return a[0] - Exp(a[1]) * Line(a).Total(a[0]); },
      [](P p, int i, T c) {
        return i == 0 ? c - Line(p).Total(c * Exp(p[1])) : -c * Exp(p[1]) * Line(p).Total(p[0]);
      });
}

void AddStandardize(OpTable& table) {
  constexpr Pullback kForward = [](P p, int i, T t) {
    if (i == 1) return t * ByEpsilon(p);
    return ThroughStandardize(Line(p), t, p[0], p[1]);
  };
  Add<LineOp::kStandardize, 1, kForward>(
      table, "ops.standardize(x, epsilon, axis: int, centres: bool)",
      [](A a) { return Line(a).Centred(a[0]) / Line(a).Root(a[0], a[1]); },
      [](P p, int i, T g) {
        if (i == 1) return Sum(g * ByEpsilon(p));
        return Apply("ops.standardize_backward", {g, p[0], p[1]}, p.attributes);
      });
  constexpr Pullback kBackward = [](P p, int i, T c) {
    if (i == 2) return c * ByEpsilon(p);
    return i == 0 ? ThroughStandardize(Line(p), c, p[1], p[2]) : StandardizeCurvature(p, c);
  };
  Add<LineOp::kStandardizeBackward, 2, kBackward>(
      table, "ops.standardize_backward(g, x, epsilon, axis: int, centres: bool)",
      [](A a) { return ThroughStandardize(Line(a), a[0], a[1], a[2]); },
      [](P p, int i, T c) { return i == 2 ? Sum(kBackward(p, i, c)) : kBackward(p, i, c); });
}

}  // namespace

Tensor SoftmaxAlong(const Tensor& x, int64_t axis) {
  return HasPrimitive(x, {axis}) ? Apply("ops.softmax", {x}, {int64_t{x.rank() - 1}})
                                 : SoftmaxInSteps(x, {axis});
}

Tensor LogSoftmaxAlong(const Tensor& x, int64_t axis) {
  return HasPrimitive(x, {axis}) ? Apply("ops.log_softmax", {x}, {int64_t{x.rank() - 1}})
                                 : LogSoftmaxInSteps(x, {axis});
}

Tensor Standardized(const Tensor& x, const Dims& axes, double epsilon, bool centres) {
  if (HasPrimitive(x, axes))
    return Apply("ops.standardize", {x, epsilon}, {int64_t{x.rank() - std::ssize(axes)}, centres});
  const Tensor centred = centres ? x - Mean(x, axes, true) : x;
  if (!IsSecret(x)) return centred / Sqrt(Mean(centred * centred, axes, true) + epsilon);
  const Tensor scale = ScaleOfSecret(centred, axes, 4);
  const Tensor y = centred / scale;
  return y / Sqrt(Mean(y * y, axes, true) + Square(std::sqrt(epsilon) / scale));
}

void AddLineOps(OpTable& table) {
  AddSoftmax(table);
  AddLogSoftmax(table);
  AddStandardize(table);
}

}  // namespace tributary
