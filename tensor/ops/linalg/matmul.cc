#include "tensor/cpu/linalg/matmul.h"

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/ops/secrecy.h"

namespace tributary {
namespace {

TensorSpec ProductSpec(const OpSite& site) {
  const TensorSpec& a = site.operands[0];
  const TensorSpec& b = site.operands[1];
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

TensorSpec MatmulType(const OpSite& site) {
  RequireSameDType(site);
  RequireNumeric(site.operands[0]);
  return ProductSpec(site);
}

bool AreMixed(DType a, DType b) {
  return (Has16Bits(a) || Has16Bits(b)) && ComputedDType(a) == ComputedDType(b);
}

TensorSpec MixedMatmulType(const OpSite& site) {
  if (!AreMixed(site.operands[0].dtype, site.operands[1].dtype)) {
    throw Error("type", "expected a 16-bit float and a float of up to 32 bits, not ",
                site.operands[0], " and ", site.operands[1]);
  }
  TensorSpec result = ProductSpec(site);
  result.dtype = DType::kFloat32;
  return result;
}

Tensor Product(const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b) {
  const bool is_mixed = AreMixed(a.dtype(), b.dtype()) && !IsSecret(a) && !IsSecret(b);
  return Apply(is_mixed ? "ops.mixed_matmul" : "ops.matmul", {a, b}, {transpose_a, transpose_b});
}

// `result` in the dtype to which the operands promote, if that has 16 bits.
Tensor Rounded(const Tensor& result, const Tensor& a, const Tensor& b) {
  const DType common = CommonDType(a.spec(), b.spec());
  return Has16Bits(common) ? AsType(result, common) : result;
}

Tensor MatmulPullback(const Primal& p, int operand, const Tensor& g) {
  const bool ta = std::get<bool>(p.attributes[0]);
  const bool tb = std::get<bool>(p.attributes[1]);
  if (operand == 0) return ta ? Product(p[1], tb, g, true) : Product(g, false, p[1], !tb);
  return tb ? Product(g, true, p[0], ta) : Product(p[0], !ta, g, false);
}

// A cotangent stays float32 beside float16, in which a small one would vanish.
Tensor MixedMatmulPullback(const Primal& p, int operand, const Tensor& g) {
  const bool is_narrow = p[0].dtype() == DType::kBFloat16 && p[1].dtype() == DType::kBFloat16;
  return MatmulPullback(p, operand, is_narrow ? AsType(g, DType::kBFloat16) : g);
}

// Every row of `x`, at any rank, times one matrix.
Tensor RowsTimes(const Tensor& x, const Tensor& matrix, bool transpose) {
  if (x.rank() == 2) return Product(x, false, matrix, transpose);
  Shape shape = ShapeOf(x);
  shape.back() = Dim(matrix, transpose ? 0 : 1);
  const Tensor rows = x.rank() == 1 ? ExpandDims(x, 0) : Flatten(x, 0, -2);
  return Reshape(Product(rows, false, matrix, transpose), shape);
}

// If one matrix is shared, the rows of all the others make one large product with it.
Tensor BatchMatmul(const Batch& b) {
  if (b.rank > 2 || (b.is_mapped[0] && b.is_mapped[1])) return BatchLeadingAxes(b);
  const bool ta = std::get<bool>(b.attributes[0]);
  const bool tb = std::get<bool>(b.attributes[1]);
  if (b.is_mapped[0]) return RowsTimes(ta ? MatrixTranspose(b[0]) : b[0], b[1], tb);
  return MatrixTranspose(RowsTimes(tb ? b[1] : MatrixTranspose(b[1]), b[0], !ta));
}

Tensor WithoutAxis(const Tensor& x, int axis) {
  Shape shape = ShapeOf(x);
  shape.erase(shape.end() + axis);
  return Reshape(x, shape);
}

Tensor LinearLayer(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias) {
  const Tensor product = WideProduct(x, weight, true);
  if (!bias) return Rounded(product, x, weight);
  return Has16Bits(bias->dtype()) ? Rounded(product + *bias, x, weight)
                                  : Rounded(product, x, weight) + *bias;
}

Tensor OuterOp(const Tensor& a, const Tensor& b) {
  return ExpandDims(Flatten(a, 0, -1), 1) * Flatten(b, 0, -1);
}

Tensor MatmulOp(const Tensor& a, const Tensor& b) { return Rounded(WideMatmul(a, b), a, b); }

}  // namespace

Tensor WideProduct(const Tensor& x, const Tensor& matrix, bool transpose) {
  RequireRank(matrix.spec(), 2, "the weight");
  if (x.rank() == 0) RequireRank(x.spec(), 1, "the input");
  return RowsTimes(x, matrix, transpose);
}

Tensor TimesTransposed(const Tensor& a, const Tensor& b) {
  return Rounded(Product(a, false, b, true), a, b);
}

Tensor WideMatmul(const Tensor& a, const Tensor& b) {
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

void AddMatmulOps(OpTable& table) {
  table.AddPrimitive("ops.matmul(x1, x2, transpose1: bool, transpose2: bool)",
                     {.promotion = Promotion::kArithmetic,
                      .type = MatmulType,
                      .kernel = MatmulKernel,
                      .pullback = MatmulPullback,
                      .pushforward = Multilinear,
                      .traits = {.algebra = Algebra::kMatmul, .rows = RowRule::kMatmul},
                      .batching = BatchMatmul});
  table.AddPrimitive("ops.mixed_matmul(x1, x2, transpose1: bool, transpose2: bool)",
                     {.type = MixedMatmulType,
                      .kernel = MixedMatmulKernel,
                      .pullback = MixedMatmulPullback,
                      .pushforward = Multilinear,
                      .traits = {.rows = RowRule::kMatmul, .sees_16_bits = true},
                      .batching = BatchMatmul});
  table.Define("matmul(x1, x2)", MatmulOp);
  table.Define("outer(x1, x2)", OuterOp);
  table.Define("nn.linear(input, weight, bias=None)", LinearLayer);
  table.AddSpelling("linalg.matmul", "matmul");
  table.AddSpelling("linalg.outer", "outer");
}

}  // namespace tributary
