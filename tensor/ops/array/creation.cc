#include <cmath>
#include <limits>
#include <numeric>

#include "tensor/core_functions.h"
#include "tensor/cpu/conversion.h"
#include "tensor/cpu/scalar_math.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/ragged/kind.h"

namespace tributary {
namespace {

// To an integer, arrays saturate (floats) or wrap (integers), and Python scalars must fit.
template <typename To, bool kChecked>
struct Convert {
  template <typename Stored, typename From = Computed<Stored>>
    requires std::is_same_v<From, To> ||
             (std::is_arithmetic_v<From> && std::is_arithmetic_v<Computed<To>>)
  To operator()(const Stored& stored) const {
    const From& x = stored;
    if constexpr (scalar::Integer<To> && (kChecked || scalar::Floating<From>)) {
      using Limits = std::numeric_limits<To>;
      const long double exact = x;
      if (!(exact > Limits::min() - 1.0L && exact < Limits::max() + 1.0L)) {
        if (kChecked) throw Error("arithmetic", +x, " does not fit in ", DTypeOf<To>());
        return x > From{0} ? Limits::max() : x < From{0} ? Limits::min() : 0;
      }
    }
    return static_cast<To>(x);
  }
};

bool IsCheckedCast(const OpSite& site) {
  return IsInteger(site.result.dtype) && site.result.dtype != site.operands[0].dtype &&
         (site.result.weak || site.operands[0].weak);
}

TensorSpec CastType(const OpSite& site) {
  const TensorSpec& x = site.operands[0];
  if ((x.dtype == DType::kString) != (site.dtype(0) == DType::kString)) {
    throw Error("type", x, " cannot be converted to ", site.dtype(0));
  }
  return {site.dtype(0), x.dims, site.flag(1)};
}

SpanKernel CastKernel(const OpSite& site) {
  const DType from = site.operands[0].dtype;
  if (const SpanKernel vector = FindConversionKernel(from, site.result.dtype)) return vector;
  return VisitDType(site.result.dtype, [&]<typename To>() {
    return VisitDType(from, [&]<typename From>() {
      return (IsCheckedCast(site) ? ScalarKernelOf<Convert<To, true>, From>()
                                  : ScalarKernelOf<Convert<To, false>, From>())
          ->kernel;
    });
  });
}

TensorSpec IotaType(const OpSite& site) {
  if (site.sizes.size() != 1) throw Error("shape", "iota takes one size");
  return {DType::kInt64, site.sizes};
}

Kernel IotaKernel(const OpSite& site) {
  return {[count = site.sizes[0]](const Buffers& buffers) {
    std::iota(buffers.out<int64_t>(), buffers.out<int64_t>() + count, int64_t{0});
  }};
}

// New floating arrays are float32.
DType DefaultDType(const Tensor& x) {
  return x.weak() && IsFloating(x.dtype()) ? DType::kFloat32 : x.dtype();
}

Tensor AsArrayOp(const Tensor& x, std::optional<DType> dtype) {
  return AsType(x, dtype.value_or(DefaultDType(x)));
}

Tensor FullLikeOp(const Tensor& x, const Tensor& value, std::optional<DType> dtype) {
  return Full(ShapeOf(x), value, dtype.value_or(x.dtype()));
}

template <int kValue>
Tensor Filled(const Shape& shape, std::optional<DType> dtype) {
  return Full(shape, kValue, dtype.value_or(DType::kFloat32));
}

template <int kValue>
Tensor FilledLike(const Tensor& x, std::optional<DType> dtype) {
  return FullLike(x, kValue, dtype);
}

Tensor ArangeOp(const Tensor& first, const std::optional<Tensor>& second, const Tensor& step,
                std::optional<DType> dtype) {
  const Tensor start = second ? first : Tensor(0);
  const Tensor stop = second.value_or(first);
  const DTypeClass widest =
      std::max({ClassOf(start.dtype()), ClassOf(stop.dtype()), ClassOf(step.dtype())});
  if (widest != DTypeClass::kFloating) {
    const Tensor count = RangeLength(AsIndex(start), AsIndex(stop), AsIndex(step));
    return AsType(start + Iota(count) * step, dtype.value_or(DType::kInt64));
  }
  const Tensor count = Cast(Ceil((stop - start) / step), DType::kInt64, true);
  return AsType(start + AsType(Iota(Maximum(count, 0)), DType::kFloat64) * step,
                dtype.value_or(DType::kFloat32));
}

Tensor LinspaceOp(const Tensor& start, const Tensor& stop, const Tensor& num,
                  std::optional<DType> dtype, bool endpoint) {
  // Multiples of the step, unlike fractions of the span, are exact where the step is whole.
  const Tensor steps = Maximum(endpoint ? num - 1 : num, 1);
  const Tensor step = (AsType(stop, DType::kFloat64) - start) / steps;
  const Tensor index = Iota(num);
  return AsType(Where(Equal(index, steps), stop, start + index * step),
                dtype.value_or(DType::kFloat32));
}

Tensor ShiftedEye(const Tensor& rows, const std::optional<Tensor>& columns, const Tensor& k,
                  std::optional<DType> dtype) {
  return AsType(Equal(ExpandDims(Iota(rows), 1) + k, Iota(columns.value_or(rows))),
                dtype.value_or(DType::kFloat32));
}

Tensors MeshgridOp(const Tensors& arrays, const std::string& indexing) {
  if (indexing != "xy" && indexing != "ij") throw Error("call", "indexing is \"xy\" or \"ij\"");
  const size_t count = arrays.size();
  const auto axis_of = [&](size_t i) { return indexing == "xy" && count > 1 && i < 2 ? 1 - i : i; };
  Shape whole(count);
  for (size_t i = 0; i < count; ++i) {
    RequireRank(arrays[i].spec(), 1, "each array");
    whole[axis_of(i)] = Dim(arrays[i], 0);
  }
  Tensors grids;
  for (size_t i = 0; i < count; ++i) {
    Shape line(count, 1);
    line[axis_of(i)] = whole[axis_of(i)];
    grids.push_back(BroadcastTo(Reshape(arrays[i], line), whole));
  }
  return grids;
}

Tensor AsTypeOp(const Tensor& x, DType dtype) { return Cast(x, dtype, false); }

Tensor FullOp(const Shape& shape, const Tensor& value, std::optional<DType> dtype) {
  return BroadcastTo(AsArray(value, dtype), shape);
}

}  // namespace

Tensor Cast(const Tensor& x, DType dtype, bool weak) {
  return x.dtype() == dtype && x.weak() == weak ? x : Apply("ops.cast", {x}, {dtype, weak});
}

Tensor Strong(const Tensor& x) { return Cast(x, x.dtype(), false); }

Tensor AsFloating(const Tensor& x) {
  return Cast(x, x.weak() ? DType::kFloat64 : FloatingDType(x.dtype()), x.weak());
}

Tensor AsIndex(const Tensor& x) {
  if (x.rank() > 0 || !IsIntegerOrBool(x.dtype())) {
    throw Error("type", "expected an integer, not ", x.spec());
  }
  return Cast(x, DType::kInt64, true);
}

Tensor Placeholder(const TensorSpec& spec) {
  if (spec.ragged_depth > 0) {
    const Tensor values = Placeholder(ragged::SpecInside(spec));
    return ragged::Rows{values, Zeros({std::max<int64_t>(spec.dims[0], 0) + 1}, DType::kInt64)}
        .Packed();
  }
  Shape shape;
  for (const int64_t dim : spec.dims) shape.emplace_back(std::max<int64_t>(dim, 0));
  const Tensor zero = spec.dtype == DType::kString ? Text("") : Cast(0, spec.dtype, spec.weak);
  return shape.empty() ? zero : BroadcastTo(zero, shape);
}

Tensor Iota(const Tensor& count) { return Apply("ops.iota", {AsIndex(count)}); }

Tensor PositionsAlong(const Tensor& x, int64_t axis) {
  const Tensor positions = Iota(Dim(x, axis));
  return ExtendedTo(positions, positions.rank() + x.rank() - 1 - NormalAxis(axis, x.rank()));
}

Tensor RangeLength(const Tensor& start, const Tensor& stop, const Tensor& step) {
  if (step.is_dense() && step.As<int64_t>() == 1) return Maximum(stop - start, 0);
  return Maximum(-FloorDivide(start - stop, step), 0);
}

void AddCreationOps(OpTable& table) {
  table.AddPrimitive(
      "ops.cast(x, dtype: DType, weak: bool)",
      {.type = CastType,
       .span = CastKernel,
       .is_view = [](const OpSite& site) { return site.result.dtype == site.operands[0].dtype; },
       .can_fail = IsCheckedCast,
       .pullback = [](const Primal& p, int, const Tensor& g) { return AsType(g, p[0].dtype()); },
       .pushforward = [](const Op&, const Primal& p,
                         const Tensors& t) { return AsType(t[0], p.result.dtype()); },
       .traits = {.linearity = Linearity::kLinear, .moves_elements = true},
       .batching =
           [](const Batch& b) { return Cast(b[0], std::get<DType>(b.attributes[0]), false); }});
  table.AddPrimitive("ops.iota(count: Shape)", {.type = IotaType, .kernel = IotaKernel});
  table.AddPrimitive(
      "stop_gradient(x)",
      {.type = [](const OpSite& site) { return site.operands[0]; },
       .is_view = Always,
       .piecewise_constant = true,
       .traits = {.rows = RowRule::kIdentity, .moves_elements = true, .stops_gradient = true},
       .batching = BatchLeadingAxes});
  // The identity. The compiler does not take ops on its result for the same ops on its operand.
  table.AddPrimitive(
      "ops.distinct(x)",
      {.type = [](const OpSite& site) { return site.operands[0]; },
       .is_view = Always,
       .pullback = [](const Primal&, int, const Tensor& g) { return g; },
       .pushforward = [](const Op&, const Primal&, const Tensors& t) { return t[0]; },
       .traits = {.rows = RowRule::kIdentity, .moves_elements = true},
       .batching = BatchLeadingAxes});
  table.Define("astype(x, dtype)", AsTypeOp);
  table.Define("asarray(obj, dtype=None)", AsArrayOp);
  table.AddSpelling("array", "asarray");
  table.Define("full(shape, fill_value, dtype=None)", FullOp);
  table.Define("zeros(shape, dtype=None)", Filled<0>);
  table.Define("ones(shape, dtype=None)", Filled<1>);
  table.Define("full_like(x, fill_value, dtype=None)", FullLikeOp);
  table.Define("zeros_like(x, dtype=None)", FilledLike<0>);
  table.Define("ones_like(x, dtype=None)", FilledLike<1>);
  table.Define("arange(start, stop=None, step=1, dtype=None)", ArangeOp);
  table.Define("linspace(start, stop, num, dtype=None, endpoint=True)", LinspaceOp);
  table.Define("eye(n_rows, n_cols=None, k=0, dtype=None)", ShiftedEye);
  table.AddSpelling("empty", "zeros");
  table.AddSpelling("empty_like", "zeros_like");
  table.AddSpelling("tensor", "asarray");
  table.Define("meshgrid(*arrays, indexing='xy')", MeshgridOp);
}

}  // namespace tributary
