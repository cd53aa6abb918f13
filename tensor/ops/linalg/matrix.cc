#include <cmath>

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/ops/secrecy.h"

namespace tributary {
namespace {

// How far each element of the last two axes is to the right of the diagonal.
Tensor Offsets(const Tensor& x) {
  RequireMatrices(x.spec());
  const Tensor rows = PositionsAlong(x, -2);
  return PositionsAlong(x, -1) - rows;
}

Tensor ZeroUnless(const Tensor& kept, const Tensor& x) {
  return Where(kept, x, Placeholder(x.spec().With({})));
}

Tensor DiagOp(const Tensor& x, int64_t k) {
  if (x.rank() == 2) return linalg::Diagonal(x, k);
  RequireRank(x.spec(), 1, "what goes on a diagonal");
  const Tensor line = PadAxis(x, 0, Maximum(k, 0), Maximum(-Tensor(k), 0), "constant", 0);
  const Tensor square = BroadcastTo(line, {Dim(line, 0), Dim(line, 0)});
  return ZeroUnless(Equal(Offsets(square), k), square);
}

Tensor MatrixTrace(const Tensor& x, int64_t offset, std::optional<DType> dtype) {
  const Tensor total = Sum(linalg::Diagonal(dtype ? AsType(x, *dtype) : x, offset), Dims{-1});
  return dtype ? AsType(total, *dtype) : total;
}

// NumPy's functions take the first two axes unless told, where the standard's take the last two.
Tensor WithAxesLast(const Tensor& x, int64_t axis1, int64_t axis2) {
  RequireMatrices(x.spec());
  const Dims pair = {NormalAxis(axis1, x.rank()), NormalAxis(axis2, x.rank())};
  if (pair[0] == pair[1]) throw Error("shape", "an axis is repeated");
  return MoveAxis(MoveAxis(x, pair[0], -1), pair[1] - (pair[1] > pair[0]), -1);
}

Tensor DiagonalAlong(const Tensor& x, int64_t offset, int64_t axis1, int64_t axis2) {
  return linalg::Diagonal(WithAxesLast(x, axis1, axis2), offset);
}

Tensor TraceAlong(const Tensor& x, int64_t offset, int64_t axis1, int64_t axis2,
                  std::optional<DType> dtype) {
  return linalg::Trace(WithAxesLast(x, axis1, axis2), offset, dtype);
}

Tensor Cross(const Tensor& a, const Tensor& b, int64_t axis) {
  if (axis >= 0)
    axis = NormalAxis(axis, std::max(a.rank(), b.rank())) - std::max(a.rank(), b.rank());
  const auto turned = [axis](const Tensor& x, int64_t by) {
    Shape shape = ShapeOf(x);
    shape[NormalAxis(axis, x.rank())] = 3;
    return Take(ExpectShape(x, shape), Remainder(Iota(3) + by, 3), axis);
  };
  const Tensor a1 = turned(a, 1), a2 = turned(a, 2), b1 = turned(b, 1), b2 = turned(b, 2);
  return a1 * b2 - a2 * b1;
}

Tensor MatrixPower(const Tensor& x, int64_t n) {
  RequireMatrices(x.spec());
  Tensor square = n < 0 ? linalg::Inv(x) : x;
  Tensor power;
  for (uint64_t rest = n < 0 ? -static_cast<uint64_t>(n) : n; rest > 0; rest /= 2) {
    if (rest % 2 == 1) power = power.defined() ? Matmul(power, square) : square;
    if (rest > 1) square = Matmul(square, square);
  }
  return power.defined() ? power : BroadcastTo(Eye(Dim(x, -1), {}, 0, x.dtype()), ShapeOf(x));
}

// `order` is a number, "fro" or "nuc".
Tensor MatrixNorm(const Tensor& x, bool keepdims, const Tensor& order) {
  RequireMatrices(x.spec());
  if (!order.is_dense() || order.rank() > 0) throw Error("not-constant", "ord must be a constant");
  const std::string name = order.dtype() == DType::kString ? *order.data<std::string>() : "";
  const auto p = order.As<double>();
  const auto extreme = [p](const Tensor& values) {
    return p > 0 ? Max(values, Dims{-1}) : Min(values, Dims{-1});
  };
  Tensor norm;
  if (name == "fro") norm = linalg::VectorNorm(x, Dims{-2, -1}, false, 2);
  if (name == "nuc") norm = Sum(linalg::Svdvals(x), Dims{-1});
  if (std::abs(p) == 2) norm = extreme(linalg::Svdvals(x));
  if (std::abs(p) == 1 || std::isinf(p))
    norm = extreme(Sum(Abs(AsFloating(x)), Dims{std::isinf(p) ? -1 : -2}));
  if (!norm.defined())
    throw Error("call", "ord is \"fro\", \"nuc\", or 1, 2 or inf with either sign");
  return keepdims ? KeepDims(norm, x, {x.rank() - 2, x.rank() - 1}) : norm;
}

// As in NumPy, this is a matrix norm over two axes, and otherwise a vector norm.
Tensor Norm(const Tensor& x, const std::optional<Tensor>& order, const Axes& axes, bool keepdims) {
  if (!order) return linalg::VectorNorm(x, axes, keepdims, 2);
  const Dims sorted = SortedAxes(x, axes);
  if (sorted.size() == 2) {
    const Dims given = axes.value_or(sorted);
    const Tensor norm = MatrixNorm(WithAxesLast(x, given[0], given[1]), false, *order);
    return keepdims ? KeepDims(norm, x, sorted) : norm;
  }
  if (!order->is_dense() || !IsNumeric(order->dtype()) || order->rank() > 0 || sorted.size() != 1) {
    throw Error("call", "ord must be a constant number, and there must be one axis or two");
  }
  return linalg::VectorNorm(x, axes, keepdims, order->As<double>());
}

Tensor TrilOp(const Tensor& x, const Tensor& k) { return ZeroUnless(Offsets(x) <= k, x); }

Tensor TriuOp(const Tensor& x, const Tensor& k) { return ZeroUnless(Offsets(x) >= k, x); }

Tensor MatrixDiagonal(const Tensor& x, int64_t offset) {
  RequireMatrices(x.spec());
  const Tensor top = Maximum(-Tensor(offset), 0);
  const Tensor left = Maximum(offset, 0);
  const Tensor columns = Dim(x, -1);
  const Tensor index = Iota(Maximum(Minimum(Dim(x, -2) - top, columns - left), 0));
  return Take(Flatten(x, -2, -1), index * (columns + 1) + (top * columns + left), -1);
}

// The derivative at zero is zero, as in PyTorch.
Tensor PowerNorm(const Tensor& x, const Axes& axes, bool keepdims, double order) {
  const Tensor total = Sum(order == 2 ? x * x : Pow(Abs(x), order), axes, {}, keepdims);
  if (order < 0) return Pow(total, 1 / order);
  const Tensor positive = Where(Equal(total, 0), 1, total);
  return Where(Equal(total, 0), 0, order == 2 ? Sqrt(positive) : Pow(positive, 1 / order));
}

Tensor VectorNorm(const Tensor& x, const Axes& axes, bool keepdims, double order) {
  const Tensor real = Strong(AsFloating(x));
  if (order == 0) return Sum(AsType(NotEqual(real, 0), real.dtype()), axes, {}, keepdims);
  if (order == 1) return Sum(Abs(real), axes, {}, keepdims);
  if (std::isinf(order))
    return order > 0 ? Max(Abs(real), axes, keepdims) : Min(Abs(real), axes, keepdims);
  if (order != 2 || !IsSecret(x)) return PowerNorm(real, axes, keepdims, order);
  const Tensor scale = ScaleOfSecret(real, axes, 64);
  const Tensor norm = PowerNorm(real / scale, axes, true, order) * scale;
  return keepdims ? norm : Squeeze(norm, SortedAxes(x, axes));
}

}  // namespace

void AddMatrixOps(OpTable& table) {
  table.Define("tril(x, k=0)", TrilOp);
  table.Define("triu(x, k=0)", TriuOp);
  table.Define("diag(x, k=0)", DiagOp);
  table.Define("linalg.diagonal(x, offset=0)", MatrixDiagonal);
  table.Define("linalg.trace(x, offset=0, dtype=None)", MatrixTrace);
  table.Define("linalg.cross(x1, x2, axis=-1)", Cross);
  table.Define("linalg.matrix_power(x, n)", MatrixPower);
  table.Define("linalg.vector_norm(x, *, axis=None, keepdims=False, ord=2)", VectorNorm);
  table.Define("linalg.matrix_norm(x, *, keepdims=False, ord='fro')", MatrixNorm);
  table.Define("linalg.norm(x, ord=None, axis=None, keepdims=False)", Norm);
  table.AddSpelling("norm", "linalg.norm");
  table.Define("trace(x, offset=0, axis1=0, axis2=1, dtype=None)", TraceAlong);
  table.Define("diagonal(x, offset=0, axis1=0, axis2=1)", DiagonalAlong);
}

}  // namespace tributary
