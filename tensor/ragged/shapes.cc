#include <algorithm>
#include <memory>

#include "tensor/ragged/kind.h"
#include "tensor/ragged/lowerings.h"

namespace tributary::ragged {
namespace {

bool IsMinusOne(const Tensor& size) { return size.is_dense() && size.As<int64_t>() == -1; }
bool IsRaggedSize(const Tensor& size) { return size.kind<Size>() != nullptr; }

// A shape with a ragged axis, as offsets and the shape of the values.
struct RaggedShape {
  // Nothing for a dense shape.
  static std::optional<RaggedShape> Of(const Shape& shape) {
    const auto first = std::ranges::find_if(shape, IsRaggedSize);
    if (first == shape.end()) return std::nullopt;
    if (first != shape.begin() + 1) throw Unsupported("the ragged axis must stay the second");
    RaggedShape parts{first->kind<Size>()->rows, Shape(first, shape.end())};
    parts.inner[0] = parts.rows.total();
    if (!IsMinusOne(shape[0]) && !shape[0].Is(parts.rows.count())) {
      Ensure(Equal(shape[0], parts.rows.count()),
             "a shape with a ragged axis must start with the number of its rows");
    }
    return parts;
  }

  Rows rows;
  Shape inner;
};

Handled DimOf(const BoundOp& call) {
  const Rows rows = FirstRows(call.tensors());
  const int64_t axis = *call.Get<int64_t>("axis");
  if (axis != 1) return axis == 0 ? rows.count() : Dim(rows.values, axis - 1);
  return Tensor::OfKind(Tensor(0).spec(), std::make_shared<Size>(rows));
}

Handled Broadcast(const BoundOp& call) {
  const Shape& shape = *call.Get<Shape>("shape");
  const std::optional<RaggedShape> to = RaggedShape::Of(shape);
  if (!to) throw Unsupported("the shape has no ragged axis");
  const Tensor values = to->rows.Aligned(*call.Get<Tensor>("x"), static_cast<int>(shape.size()));
  return to->rows.With(BroadcastTo(values, to->inner));
}

Handled Expect(const BoundOp& call) {
  const Tensor& x = *call.Get<Tensor>("x");
  const std::optional<RaggedShape> to = RaggedShape::Of(*call.Get<Shape>("shape"));
  if (!to || !IsRagged(x))
    throw Error("ragged", "expected a ", to ? "ragged" : "dense", " array, but got ", x.spec());
  return to->rows.With(ExpectShape(to->rows.ValuesOf(x), to->inner));
}

Handled SumTo(const BoundOp& call) {
  const Tensor& x = *call.Get<Tensor>("x");
  const Shape& shape = *call.Get<Shape>("shape");
  if (const std::optional<RaggedShape> to = RaggedShape::Of(shape))
    return to->rows.With(SumToShape(to->rows.ValuesOf(x), to->inner));
  Dims axes;
  for (int axis = 1; axis <= x.spec().ragged_depth; ++axis) axes.push_back(axis);
  return SumToShape(Sum(x, axes, x.dtype(), true), shape);
}

Tensor InnerCount(const Shape& shape, int first) {
  return ElementCount(Shape(shape.begin() + first, shape.end()));
}

// (-1, ...) puts the rows together, and (rows, -1, ...) reshapes each.
Handled ReshapeRows(const BoundOp& call) {
  const Tensor& x = *call.Get<Tensor>("x");
  const Shape& shape = *call.Get<Shape>("shape");
  if (const std::optional<RaggedShape> to = RaggedShape::Of(shape))
    return to->rows.With(Reshape(IsRagged(x) ? to->rows.ValuesOf(x) : x, to->inner));
  const Rows rows = FirstRows({x});
  if (!shape.empty() && IsMinusOne(shape[0])) return Reshape(rows.values, shape);
  if (shape.size() < 2 || !IsMinusOne(shape[1]))
    throw Unsupported("the new shape must keep the ragged axis, or start with -1");
  const Tensor elements = rows.offsets * InnerCount(ShapeOf(rows.values), 1);
  const Tensor each = Maximum(InnerCount(shape, 2), 1);
  Ensure(Equal(Remainder(elements, each), 0) & Equal(shape[0], rows.count()),
         "these rows cannot be given that shape");
  const Tensor offsets = FloorDivide(elements, each);
  return Rows{Reshape(rows.values, Shape(shape.begin() + 1, shape.end())), offsets}.Packed();
}

Handled FlattenRows(const BoundOp& call) {
  const Tensor& x = *call.Get<Tensor>("x");
  if (!IsRagged(x)) return std::nullopt;
  const int first = NormalAxis(*call.Get<int64_t>("start_dim"), x.rank());
  const int last = NormalAxis(*call.Get<int64_t>("end_dim"), x.rank());
  if (first >= last) return x;
  const Rows rows = Rows::Of(x);
  if (first == 0) return Flatten(rows.values, 0, last - 1);
  if (first > 1) return rows.With(Flatten(rows.values, first - 1, last - 1));
  const Rows inner = Rows::Of(rows.values);
  return Flatten(Rows{inner.values, Take(inner.offsets, rows.offsets, 0)}.Packed(), 1, last - 1);
}

Handled Permute(const BoundOp& call) {
  const Dims& axes = *call.Get<Dims>("axes");
  if (axes.size() < 2 || axes[0] != 0 || axes[1] != 1)
    throw Unsupported("the rows and the ragged axis must stay first");
  Dims inner(axes.begin() + 1, axes.end());
  for (int64_t& axis : inner) --axis;
  const Rows rows = FirstRows(call.tensors());
  return rows.With(Apply(call.op(), {rows.values}, {inner}));
}

Handled Draw(const BoundOp& call) {
  const Shape& shape = *call.Get<Shape>("shape");
  const std::optional<RaggedShape> to = RaggedShape::Of(shape);
  if (!to) return std::nullopt;
  Tensors operands = call.tensors();
  operands.resize(operands.size() - shape.size());
  operands.insert(operands.end(), to->inner.begin(), to->inner.end());
  return to->rows.With(Apply(call.op(), std::move(operands), call.attributes()));
}

// Counts along each row.
Handled Positions(const BoundOp& call) {
  const Shape& count = *call.Get<Shape>("count");
  if (count.size() != 1 || !IsRaggedSize(count[0])) return std::nullopt;
  const Rows& rows = count[0].kind<Size>()->rows;
  return rows.With(rows.positions());
}

}  // namespace

void AddShapes(Lowerings& lowerings) {
  lowerings.insert({
      {"flatten", FlattenRows},
      {"reshape", ReshapeRows},
      {"stop_gradient", OnValues},
      {"ops.broadcast", Broadcast},
      {"ops.dim", DimOf},
      {"ops.distinct", OnValues},
      {"ops.expect_shape", Expect},
      {"ops.format",
       [](const BoundOp& call) -> Handled {
         return Apply("ops.ragged_format", call.tensors(), call.attributes());
       }},
      {"ops.integers", Draw},
      {"ops.iota", Positions},
      {"ops.log_gamma_draw", OnValues},
      {"ops.normal", Draw},
      {"ops.permute", Permute},
      {"ops.poisson", OnValues},
      {"ops.reshape", ReshapeRows},
      {"ops.sum_to_shape", SumTo},
      {"ops.truncated_normal", OnValues},
      {"ops.uniform", Draw},
  });
}

}  // namespace tributary::ragged
