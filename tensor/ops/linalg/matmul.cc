#include "tensor/cpu/linalg/matmul.h"

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

TensorSpec MatmulType(const OpSite& site) {
  const TensorSpec& a = site.operands[0];
  const TensorSpec& b = site.operands[1];
  RequireSameDType(site);
  RequireNumeric(a);
  const auto mismatch = [&] {
    return Error("shape", "cannot multiply ", a, site.flag(0) ? " transposed" : "", " by ", b,
                 site.flag(1) ? " transposed" : "");
  };
  if (a.rank() < 2 || a.rank() != b.rank()) throw mismatch();
  const auto unify = [&](int64_t x, int64_t y) {
    if (const std::optional<int64_t> dim = Unify(x, y)) return *dim;
    throw mismatch();
  };
  const int rows = a.rank() - 2;
  TensorSpec result = a.With({});
  for (int i = 0; i < rows; ++i) result.dims.push_back(unify(a.dims[i], b.dims[i]));
  unify(a.dims[rows + !site.flag(0)], b.dims[rows + site.flag(1)]);
  result.dims.push_back(a.dims[rows + site.flag(0)]);
  result.dims.push_back(b.dims[rows + !site.flag(1)]);
  return result;
}

Tensor Product(const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b) {
  return Apply("ops.matmul", {a, b}, {transpose_a, transpose_b});
}

Tensor MatmulPullback(const Primal& p, int operand, const Tensor& g) {
  const bool ta = std::get<bool>(p.attributes[0]);
  const bool tb = std::get<bool>(p.attributes[1]);
  if (operand == 0) return ta ? Product(p[1], tb, g, true) : Product(g, false, p[1], !tb);
  return tb ? Product(g, true, p[0], ta) : Product(p[0], !ta, g, false);
}

// Every row of `x`, at any rank, times one matrix.
Tensor RowsTimes(const Tensor& x, const Tensor& matrix, bool transpose) {
  if (x.rank() == 2) return Product(x, false, matrix, transpose);
  Shape shape = ShapeOf(x);
  shape.back() = Dim(matrix, transpose ? 0 : 1);
  const Tensor rows = x.rank() == 1 ? ExpandDims(x, 0) : Flatten(x, 0, -2);
  return Reshape(Product(rows, false, matrix, transpose), shape);
}

Tensor WithoutAxis(const Tensor& x, int axis) {
  Shape shape = ShapeOf(x);
  shape.erase(shape.end() + axis);
  return Reshape(x, shape);
}

Tensor LinearLayer(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias) {
  RequireRank(weight.spec(), 2, "the weight");
  if (x.rank() == 0) RequireRank(x.spec(), 1, "the input");
  const Tensor product = RowsTimes(x, weight, true);
  return bias ? product + *bias : product;
}

Tensor OuterOp(const Tensor& a, const Tensor& b) {
  return ExpandDims(Flatten(a, 0, -1), 1) * Flatten(b, 0, -1);
}

Tensor MatmulOp(const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0 ||
      !Unify(a.dims().back(), b.dims()[std::max(b.rank() - 2, 0)])) {
    throw Error("shape", "cannot multiply ", a.spec(), " by ", b.spec());
  }
  if (b.rank() == 1) return WithoutAxis(Matmul(a, ExpandDims(b, 1)), -1);
  if (b.rank() == 2) return RowsTimes(a, b, false);
  if (a.rank() == 1) return WithoutAxis(Matmul(ExpandDims(a, 0), b), -2);
  const Shape a_shape = ShapeOf(a);
  const Shape b_shape = ShapeOf(b);
  const Shape batch = BroadcastShapes(Shape(a_shape.begin(), a_shape.end() - 2),
                                      Shape(b_shape.begin(), b_shape.end() - 2));
  const auto spread = [&batch](const Tensor& x, const Shape& own) {
    Shape shape = batch;
    shape.insert(shape.end(), own.end() - 2, own.end());
    return BroadcastTo(x, shape);
  };
  const Tensor left = spread(a, a_shape);
  return Product(left, false, spread(b, b_shape), false);
}

}  // namespace

void AddMatmulOps(OpTable& table) {
  table.AddPrimitive("ops.matmul(x1, x2, transpose1: bool, transpose2: bool)",
                     {.promotion = Promotion::kArithmetic,
                      .type = MatmulType,
                      .kernel = MatmulKernel,
                      .pullback = MatmulPullback,
                      .pushforward = Multilinear,
                      .traits = {.algebra = Algebra::kMatmul, .rows = RowRule::kMatmul}});
  table.Define("matmul(x1, x2)", MatmulOp);
  table.Define("outer(x1, x2)", OuterOp);
  table.Define("nn.linear(input, weight, bias=None)", LinearLayer);
  table.AddSpelling("linalg.matmul", "matmul");
  table.AddSpelling("linalg.outer", "outer");
}

}  // namespace tributary
