#include "tensor/cpu/linalg/decomposition.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

// The type of a batch of square matrices, with what either side says of the other.
TensorSpec SquareType(const OpSite& site) {
  TensorSpec x = site.operands[0];
  RequireFloating(x);
  RequireMatrices(x);
  const std::optional<int64_t> size = Unify(x.dims.end()[-2], x.dims.back());
  if (!size) throw Error("shape", "expected a square matrix, not ", x);
  x.dims.end()[-2] = x.dims.back() = *size;
  return x;
}

TensorSpec SolveType(const OpSite& site) {
  RequireSameDType(site);
  Dims expected = SquareType(site).dims;
  expected.back() = kUnknown;
  RequireShape(expected, site.dims(1));
  return site.operands[1];
}

TensorSpec DeterminantType(const OpSite& site) {
  const TensorSpec x = SquareType(site);
  return x.With({x.dims.begin(), x.dims.end() - 2});
}

TensorSpec EighType(const OpSite& site) {
  TensorSpec result = SquareType(site);
  if (result.dims.back() != kUnknown) ++result.dims.end()[-2];
  return result;
}

// A tall matrix, above `kRows` more rows and a square matrix.
template <int kRows>
TensorSpec StackedType(const OpSite& site) {
  TensorSpec result = site.operands[0];
  RequireFloating(result);
  RequireMatrices(result);
  int64_t& rows = result.dims.end()[-2];
  const int64_t columns = result.dims.back();
  if (rows != kUnknown && rows < columns)
    throw Error("shape", result, " has more columns than rows");
  rows = rows == kUnknown || columns == kUnknown ? kUnknown : rows + kRows + columns;
  return result;
}

Tensor SolveExactly(const Tensor& a, const Tensor& b) { return Apply("ops.solve", {a, b}); }
Tensor Symmetric(const Tensor& x) { return (x + MatrixTranspose(x)) / 2; }
Tensor AsMatrices(const Tensor& scalars) { return ExpandDims(ExpandDims(scalars, -1), -1); }
Tensor RowsOf(const Tensor& x, const Tensor& first, const Tensor& count) {
  return Narrow(x, x.rank() - 2, first, count);
}

Tensor SolvePullback(const Primal& p, int operand, const Tensor& g) {
  const Tensor of_right = SolveExactly(MatrixTranspose(p[0]), g);
  return operand == 1 ? of_right : -Matmul(of_right, MatrixTranspose(p.result));
}

Tensor SolvePushforward(const Op& /*op*/, const Primal& p, const Tensors& t) {
  return SolveExactly(p[0], AddTangents(t[1], t[0].defined() ? -Matmul(t[0], p.result) : Tensor()));
}

// Jacobi's formula.
template <DeterminantPart kPart>
void AddDeterminant(OpTable& table, std::string_view declaration) {
  static constexpr auto kSlope = [](const Primal& p) {
    const Tensor inverse = MatrixTranspose(linalg::Inv(p[0]));
    return kPart == DeterminantPart::kValue ? AsMatrices(p.result) * inverse : inverse;
  };
  Primitive primitive{.promotion = Promotion::kFloating,
                      .type = DeterminantType,
                      .kernel = [](const OpSite& site) { return DeterminantKernel(kPart, site); },
                      .piecewise_constant = kPart == DeterminantPart::kSign,
                      .batching = BatchLeadingAxes};
  if (kPart != DeterminantPart::kSign) {
    primitive.pullback = [](const Primal& p, int, const Tensor& g) {
      return AsMatrices(g) * kSlope(p);
    };
    primitive.pushforward = [](const Op&, const Primal& p, const Tensors& t) {
      return Sum(t[0] * kSlope(p), Dims{-2, -1});
    };
  }
  table.AddPrimitive(declaration, std::move(primitive));
}

// The rules of Murray, "Differentiation of the Cholesky decomposition" (2016), where this is Φ.
Tensor HalfLower(const Tensor& x) { return (Tril(x, 0) + Tril(x, -1)) / 2; }

// inverse(a) x transpose(inverse(a)), transposed.
Tensor SolveBothSides(const Tensor& a, const Tensor& x) {
  return SolveExactly(a, MatrixTranspose(SolveExactly(a, x)));
}

Tensor CholeskyPullback(const Primal& p, int /*operand*/, const Tensor& g) {
  const Tensor upper = MatrixTranspose(p.result);
  return Symmetric(SolveBothSides(upper, HalfLower(Matmul(upper, g))));
}

Tensor CholeskyPushforward(const Op& /*op*/, const Primal& p, const Tensors& t) {
  return Matmul(p.result, HalfLower(SolveBothSides(p.result, Symmetric(t[0]))));
}

// The rules of Giles, "An extended collection of matrix derivative results" (2008), section 3.1.
struct Eigensystem {
  explicit Eigensystem(const Tensor& stacked)
      : vectors(RowsOf(stacked, 0, Dim(stacked, -1))),
        values(RowsOf(stacked, Dim(stacked, -1), 1)) {}

  // `x` over the gaps between eigenvalues. Where two are equal, their vectors are not defined, and
  // only a zero stays finite.
  Tensor OverGaps(const Tensor& x) const {
    const Tensor gaps = values - MatrixTranspose(values);
    const Tensor diagonal = Eye(Dim(values, -1), {}, 0, DType::kBool);
    return Where(diagonal, 0, x / Where(diagonal | (Equal(gaps, 0) & Equal(x, 0)), 1, gaps));
  }

  Tensor vectors;
  Tensor values;  // As one row.
};

Tensor EighPullback(const Primal& p, int /*operand*/, const Tensor& g) {
  const Eigensystem at(p.result);
  const Eigensystem cotangent(g);
  const Tensor inner = at.OverGaps(Matmul(MatrixTranspose(at.vectors), cotangent.vectors)) +
                       Where(Eye(Dim(g, -1), {}, 0, DType::kBool), cotangent.values, 0);
  return Symmetric(Matmul(Matmul(at.vectors, inner), MatrixTranspose(at.vectors)));
}

Tensor EighPushforward(const Op& /*op*/, const Primal& p, const Tensors& t) {
  const Eigensystem at(p.result);
  const Tensor inner = Matmul(Matmul(MatrixTranspose(at.vectors), Symmetric(t[0])), at.vectors);
  return Concat({Matmul(at.vectors, at.OverGaps(inner)), ExpandDims(linalg::Diagonal(inner), -2)},
                -2);
}

Tensor Matrices(const Tensor& x) {
  RequireMatrices(x.spec());
  return AsFloating(x);
}

Tensor Solve(const Tensor& a, const Tensor& b) {
  if (b.rank() == 1) return Squeeze(Solve(a, ExpandDims(b, 1)), Dims{-1});
  const Shape left = ShapeOf(Matrices(a));
  const Shape right = ShapeOf(Matrices(b));
  const Shape batch =
      BroadcastShapes(Shape(left.begin(), left.end() - 2), Shape(right.begin(), right.end() - 2));
  const auto spread = [&batch](const Tensor& x) {
    Shape shape = batch;
    shape.insert(shape.end(), {Dim(x, -2), Dim(x, -1)});
    return BroadcastTo(x, shape);
  };
  const Tensor matrices = spread(a);
  return SolveExactly(matrices, spread(b));
}

Tensor Cholesky(const Tensor& x, bool upper) {
  const Tensor lower = Apply("ops.cholesky", {AsFloating(x)});
  return upper ? MatrixTranspose(lower) : lower;
}

Tensor Det(const Tensor& x) { return Apply("ops.det", {x}); }
Tensors Slogdet(const Tensor& x) { return {Apply("ops.det_sign", {x}), Apply("ops.det_log", {x})}; }

Tensors Eigh(const Tensor& x) {
  const Eigensystem eigen(Apply("ops.eigh", {AsFloating(x)}));
  return {Squeeze(eigen.values, Dims{-2}), eigen.vectors};
}

Tensor Eigvalsh(const Tensor& x) { return Eigh(x)[0]; }

// Rows of zeros change neither R nor the singular values, and make any matrix tall.
Tensor Tall(const Tensor& x) {
  const Tensor missing = Maximum(Dim(Matrices(x), -1) - Dim(x, -2), 0);
  return PadAxis(AsFloating(x), -2, 0, missing, "constant", 0);
}

Tensors Qr(const Tensor& x, const std::string& mode) {
  if (mode != "reduced" && mode != "complete")
    throw Error("call", "mode is \"reduced\" or \"complete\"");
  const Tensor rows = Dim(Matrices(x), -2);
  const Tensor columns = Dim(x, -1);
  const Tensor kept = mode == "complete" ? rows : Minimum(rows, columns);
  const Tensor tall = Tall(PadAxis(x, -1, 0, Maximum(kept - columns, 0), "constant", 0));
  const Tensor stacked = Apply("ops.qr", {tall});
  return {Narrow(RowsOf(stacked, 0, rows), x.rank() - 1, 0, kept),
          Narrow(RowsOf(stacked, Dim(tall, -2), kept), x.rank() - 1, 0, columns)};
}

// Orthonormal columns, with others after them that make the matrix square.
Tensor Completed(const Tensor& columns) {
  const Tensor whole = Qr(columns, "complete")[0];
  const Tensor given = Dim(columns, -1);
  return Concat({columns, Narrow(whole, whole.rank() - 1, given, Dim(whole, -1) - given)}, -1);
}

Tensors Svd(const Tensor& x, bool full_matrices) {
  const Tensor rows = Dim(Matrices(x), -2);
  const Tensor columns = Dim(x, -1);
  if (rows.is_dense() && columns.is_dense() && rows.As<int64_t>() < columns.As<int64_t>()) {
    const Tensors parts = Svd(MatrixTranspose(x), full_matrices);
    return {MatrixTranspose(parts[2]), parts[1], MatrixTranspose(parts[0])};
  }
  const Tensor tall = Tall(x);
  const Tensor stacked = Narrow(Apply("ops.svd", {tall}), x.rank() - 1, 0, Minimum(rows, columns));
  const Tensor u = RowsOf(stacked, 0, rows);
  const Tensor v = RowsOf(stacked, Dim(tall, -2) + 1, columns);
  return {full_matrices ? Completed(u) : u, Squeeze(RowsOf(stacked, Dim(tall, -2), 1), Dims{-2}),
          MatrixTranspose(full_matrices ? Completed(v) : v)};
}

// Which singular values of `x` are not rounding error.
Tensor Significant(const Tensor& values, const Tensor& x, const std::optional<Tensor>& rtol) {
  const double epsilon = LimitsOf(values.dtype()).epsilon;
  const Tensor tolerance = rtol ? *rtol : Maximum(Dim(x, -2), Dim(x, -1)) * epsilon;
  return values > (tolerance.rank() > 0 ? ExpandDims(tolerance, -1) : tolerance) *
                      Max(values, Dims{-1}, true);
}

Tensor MatrixRank(const Tensor& x, const std::optional<Tensor>& rtol) {
  return Sum(Significant(linalg::Svdvals(StopGradient(x)), x, rtol), Dims{-1});
}

Tensor Pinv(const Tensor& x, const std::optional<Tensor>& rtol) {
  const Tensors parts = Svd(x, false);
  const Tensor inverses = Where(Significant(parts[1], x, rtol), 1 / parts[1], 0);
  return MatrixTranspose(Matmul(parts[0] * ExpandDims(inverses, -2), parts[2]));
}

Tensor Inv(const Tensor& x) {
  return Solve(x, Eye(Dim(Matrices(x), -1), {}, 0, FloatingDType(x.dtype())));
}

Tensor Svdvals(const Tensor& x) { return Svd(x, false)[1]; }

}  // namespace

void AddDecompositionOps(OpTable& table) {
  table.AddPrimitive("ops.solve(a, b)", {.promotion = Promotion::kFloating,
                                         .type = SolveType,
                                         .kernel = SolveKernel,
                                         .can_fail = Always,
                                         .pullback = SolvePullback,
                                         .pushforward = SolvePushforward,
                                         .batching = BatchLeadingAxes});
  table.AddPrimitive("ops.cholesky(x)", {.type = SquareType,
                                         .kernel = CholeskyKernel,
                                         .can_fail = Always,
                                         .pullback = CholeskyPullback,
                                         .pushforward = CholeskyPushforward,
                                         .batching = BatchLeadingAxes});
  table.AddPrimitive("ops.eigh(x)", {.type = EighType,
                                     .kernel = EighKernel,
                                     .pullback = EighPullback,
                                     .pushforward = EighPushforward,
                                     .batching = BatchLeadingAxes});
  table.AddPrimitive("ops.qr(x)",
                     {.type = StackedType<0>, .kernel = QrKernel, .batching = BatchLeadingAxes});
  table.AddPrimitive("ops.svd(x)",
                     {.type = StackedType<1>, .kernel = SvdKernel, .batching = BatchLeadingAxes});
  AddDeterminant<DeterminantPart::kValue>(table, "ops.det(x)");
  AddDeterminant<DeterminantPart::kSign>(table, "ops.det_sign(x)");
  AddDeterminant<DeterminantPart::kLogarithm>(table, "ops.det_log(x)");

  table.Define("linalg.solve(x1, x2)", Solve);
  table.Define("linalg.cholesky(x, upper=False)", Cholesky);
  table.Define("linalg.inv(x)", Inv);
  table.Define("linalg.det(x)", Det);
  table.Define("linalg.slogdet(x)", Slogdet, {"sign", "logabsdet"});
  table.Define("linalg.eigh(x)", Eigh, {"eigenvalues", "eigenvectors"});
  table.Define("linalg.eigvalsh(x)", Eigvalsh);
  table.Define("linalg.qr(x, mode='reduced')", Qr, {"Q", "R"});
  table.Define("linalg.svd(x, full_matrices=True)", Svd, {"U", "S", "Vh"});
  table.Define("linalg.svdvals(x)", Svdvals);
  table.Define("linalg.matrix_rank(x, *, rtol=None)", MatrixRank);
  table.Define("linalg.pinv(x, *, rtol=None)", Pinv);
  table.AddSpelling("solve", "linalg.solve");
  table.AddSpelling("cholesky", "linalg.cholesky");
}

}  // namespace tributary
