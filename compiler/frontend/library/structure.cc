#include <algorithm>
#include <utility>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/python/iteration.h"
#include "compiler/frontend/python/operators.h"
#include "compiler/frontend/values/layout.h"
#include "compiler/frontend/values/placed.h"
#include "compiler/ir/traced_values.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

Object TreeMap(Interpreter& in, const Objects& a) {
  Objects trees = *ItemsOf(a[2]);
  trees.insert(trees.begin(), a[1]);
  return MapTrees(in, trees, [&](const Objects& leaves) { return in.Call(a[0], {leaves}); });
}

// As in JAX, equal dicts give equal lists, in whatever order they were built.
void AddLeavesByKey(Interpreter& in, const Object& tree, Objects& leaves) {
  const NestingGuard guard;
  if (const Entries* const entries = EntriesOf(tree)) {
    for (const Object& key : Sorted(in, Tuple{entries->keys}, {}, false))
      AddLeavesByKey(in, *entries->Find(key), leaves);
  } else if (const Objects* const items = ItemsOf(tree)) {
    for (const Object& item : *items) AddLeavesByKey(in, item, leaves);
  } else if (!tree.As<None>()) {
    leaves.push_back(tree);
  }
}

// The number of rows, which every array of `data` must share.
Tensor RowCount(Interpreter& in, const Object& data) {
  Tensor rows;
  for (const Object& leaf : TreeLeaves(in, data)) {
    const Tensor column = RequireTensor(leaf, "each part of the data");
    if (column.rank() == 0)
      throw Error("shape", "each part of the data needs rows, but one is ", Describe(leaf));
    const Tensor count = Dim(column, 0);
    if (!rows.defined()) rows = count;
    if (rows.Is(count)) continue;
    in.Check(Equal(rows, count), [&] {
      return JoinText({Text("the parts of the data have different numbers of rows: "), Format(rows),
                       Text(" and "), Format(count)});
    });
  }
  if (!rows.defined()) throw Error("type", "the data has no arrays");
  return rows;
}

Object MakeBatches(Interpreter& in, const Objects& a) {
  const Object data = MapTrees(in, {a[0]}, [](const Objects& leaf) { return leaf[0]; });
  const Tensor rows = RowCount(in, data);
  const Tensor size = AsIndex(RequireTensor(a[1], "the size of a batch"));
  if (size.is_dense() && size.As<int64_t>() < 1)
    throw Error("call", "a batch has at least one row");
  in.Check(size > 0, [] { return Text("a batch has at least one row"); });
  const bool shuffle = IsKnownTrue(in, a[2], "shuffle");
  const Tensor order = shuffle ? RandomPermutation(rows, in.NextKey()) : Tensor();
  return Batches{
      RangeLength(0, rows, size), [&in, data, rows, size, order](const Tensor& index) {
        const Tensor start = index * size;
        const Tensor count = Minimum(size, rows - start);
        const Tensor picked = order.defined() ? Narrow(order, 0, start, count) : Tensor();
        return MapTrees(in, {data}, [&](const Objects& leaf) {
          const Tensor& column = *leaf[0].As<Tensor>();
          return picked.defined() ? Take(column, picked, 0) : Narrow(column, 0, start, count);
        });
      }};
}

// Lets a function of a sequence, its argument `index`, take a placed one too.
Native AtAnyPlacement(size_t index, Object (*apply)(Interpreter&, const Objects&)) {
  return [index, apply](Interpreter& in, const Objects& a) {
    const Opaque* const placed = AsPlaced(a[index]);
    if (placed == nullptr) return apply(in, a);
    return MapPlaced(in, *placed, [&](const Object& member) {
      Objects local = a;
      local[index] = member;
      return apply(in, local);
    });
  };
}

// Returns an arbitrary element of `items`, for inferring types. Its value must not be used.
Object SampleOf(Interpreter& in, const Object& items) {
  const auto* sequence = items.As<Opaque>();
  if (sequence == nullptr && !items.As<Batches>()) {
    throw Error("type", "expected a Sequence or tb.batches, not ", Describe(items));
  }
  if (sequence != nullptr) return Iterate(in, items).next();
  return items.As<Batches>()->at(
      ir::ToTensor(ir::MakeReference("", ir::Type::Tensor(Tensor(0).spec()))));
}

// The type of `apply` on an element of `items`. What it emits is thrown away.
Annotation TypeOfMapped(Interpreter& in, const Object& items,
                        absl::FunctionRef<Object(const Object&)> apply) {
  const Packed traced = TraceFunction(in, ir::Builder::ScopeKind::kInline, nullptr,
                                      [&](const Object&) { return apply(SampleOf(in, items)); });
  return {ir::Strong(traced.expr.type().result()), traced.layout};
}

Object SequenceMap(Interpreter& in, const Objects& a) {
  const auto apply = [&](const Object& item) { return in.Call(a[0], {{item}}); };
  const Annotation element = TypeOfMapped(in, a[1], apply);
  const ir::Expr empty = ir::MakeEmptyList(ir::Type::Sequence(element.type));
  const Object reversed =
      Fold(in, a[1], Opaque{empty, element.layout}, [&](const Object& done, const Object& item) {
        return Opaque{ir::Push(in.builder(), done.As<Opaque>()->expr, Pack(apply(item)).expr),
                      element.layout};
      });
  return Opaque{ir::PushAll(in.builder(), reversed.As<Opaque>()->expr, empty), element.layout};
}

Object SequenceReduce(Interpreter& in, const Objects& a) {
  return Fold(in, a[0], a[1], [&](const Object& total, const Object& item) {
    return in.Call(a[2], {{total, item}});
  });
}

// The sum starts from the first element, because zeros could not have the right size along a `?`
// axis.
Object SequenceSum(Interpreter& in, const Objects& a) {
  const Annotation element = TypeOfMapped(in, a[0], [](const Object& item) { return item; });
  for (const ir::Type& leaf : ir::Leaves(element.type)) {
    if (!IsNumeric(leaf.spec().dtype))
      throw Error("type", "only numbers can be summed, not ", leaf);
  }
  const Iterator items = Iterate(in, a[0]);
  const Object first = in.control().Choose(items.has_next(), items.next, [&] {
    return Unpack(in, element.layout, ir::PlaceholderOf(element.type));
  });
  return Fold(in, items, first, [&](const Object& total, const Object& item) {
    return MapTrees(in, {total, item}, [](const Objects& leaves) {
      const Tensor& sum = *leaves[0].As<Tensor>();
      return sum + ExpectShape(*leaves[1].As<Tensor>(), ShapeOf(sum));
    });
  });
}

}  // namespace

void AddStructure(Namespace& tb) {
  tb.Define("tree_map(f, tree, /, *others)", TreeMap);
  tb.Define("tree_leaves(tree)", [](Interpreter& in, const Objects& a) {
    Objects leaves;
    AddLeavesByKey(in, a[0], leaves);
    return in.store().NewList(std::move(leaves));
  });
  tb.Define("batches(data, size, shuffle=False)", MakeBatches);
  tb.Define("sequence_map(f, sequence)", AtAnyPlacement(1, SequenceMap));
  tb.Define("sequence_reduce(sequence, zero, op)", AtAnyPlacement(0, SequenceReduce));
  tb.Define("sequence_sum(sequence)", AtAnyPlacement(0, SequenceSum));
}

}  // namespace tributary::frontend
