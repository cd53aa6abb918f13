#include "compiler/ir/list_loops.h"

#include "base/error.h"
#include "compiler/ir/traced_values.h"
#include "tensor/core_functions.h"

namespace tributary::ir {
namespace {

Type WithMember(const Expr& list, absl::FunctionRef<void(Dims&)> change) {
  return list.type().WithChildren({MapLeaves(list.type().member(), [&](const Type& leaf) {
    TensorSpec spec = leaf.spec();
    change(spec.dims);
    return Type::Tensor(spec);
  })});
}

void RequireArrays(const Type& member) {
  for (const Type& leaf : Leaves(member)) {
    if (!leaf.is_tensor() || leaf.spec().ragged_depth > 0)
      throw Error("type", "only dense arrays can be stacked or joined here, not ", leaf);
  }
}

// Takes elements from `list` with `next` until none is left. `next` gives a result, and the rest of
// the list. Returns the results as a list of `type`, in the order in which they were made.
Expr Rebuild(Builder& builder, const Expr& list, const Type& type, Builder::Body next) {
  const Expr empty = MakeEmptyList(type);
  const Expr initial = MakeStruct({list, empty});
  const Expr last = builder.Loop(
      initial.type(), initial,
      [&](const Expr& state) { return ToExpr(Length(builder, Select(state, 0)) > 0); },
      [&](const Expr& state) {
        const Expr step = next(Select(state, 0));
        return MakeStruct({Select(step, 1), Push(builder, Select(state, 1), Select(step, 0))});
      });
  return PushAll(builder, Select(last, 1), MakeEmptyList(Select(last, 1).type()));
}

}  // namespace

Expr MapList(Builder& builder, const Expr& list, const Type& type,
             absl::FunctionRef<Expr(const Expr&)> apply) {
  if (list.As<Literal>()) return MakeEmptyList(type);
  const Expr unused = PlaceholderOf(list.type().member());
  return Rebuild(builder, list, type, [&](const Expr& from) {
    const auto [element, rest] = Pop(builder, from, unused);
    return MakeStruct({apply(element), rest});
  });
}

// A cotangent has the type of the list that it belongs to, so reverse mode must see the change.
Expr WidenList(Builder& builder, const Expr& list, const Type& type) {
  if (builder.derivatives() == 0 || list.type() == type) return list;
  return MapList(builder, list, type, [](const Expr& element) { return element; });
}

Expr StackList(Builder& builder, const Expr& list, const Tensor& count) {
  RequireArrays(list.type().member());
  const Expr unused = PlaceholderOf(list.type().member());
  const Expr newest = Pop(builder, list, unused).first;
  const auto checked = [&](const Expr& element) {
    return MapTensors(element, newest, [](const Tensor& x, const Tensor& like) {
      return ExpectShape(x, ShapeOf(like));
    });
  };
  // Reverse mode saves a loop's state in each iteration, so it would copy an array that is filled
  // row by row that many times.
  if (builder.derivatives() > 0) {
    const Type type = WithMember(list, [](Dims& dims) { dims.insert(dims.begin(), kUnknown); });
    const Expr rows = MapList(builder, list, type, [&](const Expr& element) {
      return MapTensors(checked(element), [](const Tensor& x) { return ExpandDims(x, 0); });
    });
    return MapTensors(ConcatList(builder, rows, 0), [&](const Tensor& x) {
      Shape shape = ShapeOf(x);
      shape[0] = count;
      return ExpectShape(x, shape);
    });
  }
  const Expr blank = MapTensors(newest, [&](const Tensor& x) {
    Shape shape = ShapeOf(x);
    shape.insert(shape.begin(), count);
    return BroadcastTo(Placeholder({x.dtype()}), shape);
  });
  const Expr initial = MakeStruct({list, ToExpr(count), blank});
  const Expr last = builder.Loop(
      initial.type(), initial,
      [&](const Expr& state) { return ToExpr(ToTensor(Select(state, 1)) > 0); },
      [&](const Expr& state) {
        const auto [element, rest] = Pop(builder, Select(state, 0), unused);
        const Tensor row = ToTensor(Select(state, 1)) - 1;
        const Expr filled = MapTensors(
            Select(state, 2), checked(element),
            [&](const Tensor& all, const Tensor& x) { return Scatter(all, row, x, 0, false); });
        return MakeStruct({rest, ToExpr(row), filled});
      });
  return Select(last, 2);
}

// Neighbours are joined in pairs until one array is left, which copies each element log n times.
Expr ConcatList(Builder& builder, const Expr& list, int axis) {
  RequireArrays(list.type().member());
  const Type type = WithMember(list, [axis](Dims& dims) { dims[axis] = kUnknown; });
  const Expr unused = PlaceholderOf(type.member());
  const auto join_next = [&](const Expr& from) {
    const auto [later, rest] = Pop(builder, from, unused);
    return builder.Branch(
        Length(builder, rest) > 0,
        [&] {
          const auto [earlier, others] = Pop(builder, rest, unused);
          const auto join = [axis](const Tensor& a, const Tensor& b) {
            return Concat({a, b}, axis);
          };
          return MakeStruct({MapTensors(earlier, later, join), others});
        },
        [&] { return MakeStruct({later, rest}); });
  };
  const Expr single = builder.Loop(
      type, WidenList(builder, list, type),
      [&](const Expr& state) { return ToExpr(Length(builder, state) > 1); },
      [&](const Expr& state) { return Rebuild(builder, state, type, join_next); });
  return Pop(builder, single, unused).first;
}

}  // namespace tributary::ir
