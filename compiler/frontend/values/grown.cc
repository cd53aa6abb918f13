#include "compiler/frontend/values/grown.h"

#include <utility>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/values/layout.h"
#include "compiler/ir/assignability.h"
#include "compiler/ir/list_loops.h"
#include "compiler/ir/traced_values.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

ir::Expr Converted(const ir::Expr& item, const ir::Type& type) {
  std::vector<ir::Expr> leaves = ir::Leaves(item);
  const std::vector<ir::Type> wanted = ir::Leaves(type);
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (wanted[i].is_tensor())
      leaves[i] = ir::ToExpr(Cast(ir::ToTensor(leaves[i]), wanted[i].spec().dtype, false));
  }
  return ir::Assemble(type, leaves);
}

const TensorSpec& RequireArrays(const Grown& items) {
  if (items.item.type.is_tensor()) return items.item.type.spec();
  throw Error("type", "the items of this list are not arrays, but ", items.item.type)
      .Help("take the arrays out of them first, as in tb.stack([item[0] for item in items])");
}

}  // namespace

std::optional<ir::Type> JoinItemTypes(const ir::Type& a, const ir::Type& b) {
  if (a.is_tensor() && b.is_tensor()) {
    const std::optional<TensorSpec> spec = Join(a.spec(), b.spec());
    return spec ? std::optional(ir::Type::Tensor(*spec)) : std::nullopt;
  }
  if (!a.is_struct() || !b.is_struct()) return ir::Join(a, b);
  if (a.names() != b.names()) return std::nullopt;
  std::vector<ir::Type> elements;
  for (size_t i = 0; i < a.elements().size(); ++i) {
    std::optional<ir::Type> element = JoinItemTypes(a.elements()[i], b.elements()[i]);
    if (!element) return std::nullopt;
    elements.push_back(*std::move(element));
  }
  return a.WithChildren(std::move(elements));
}

ir::Expr ToStack(ir::Builder& builder, const ir::Expr& items, const ir::Type& type) {
  const auto convert = [&type](const ir::Expr& item) { return Converted(item, type.member()); };
  if (ir::IsAssignable(type, items.type())) return ir::WidenList(builder, items, type);
  if (items.type().is_list()) return ir::MapList(builder, items, type, convert);
  ir::Expr stack = ir::MakeEmptyList(type);
  for (const ir::Expr& item : items.As<ir::Struct>()->elements)
    stack = ir::Push(builder, stack, convert(item));
  return stack;
}

std::vector<CellPtr> FreezeItem(const Object& item) {
  std::vector<CellPtr> cells;
  for (Objects left = {item}; !left.empty();) {
    const Object next = std::move(left.back());
    left.pop_back();
    if (const auto* list = next.As<List>()) cells.push_back(list->cell);
    if (const auto* dict = next.As<Dict>()) cells.push_back(dict->cell);
    const Entries* const entries = EntriesOf(next);
    if (const Objects* const inner = entries ? &entries->values : ItemsOf(next))
      left.insert(left.end(), inner->begin(), inner->end());
  }
  for (const CellPtr& cell : cells) cell->Freeze();
  return cells;
}

void Append(Interpreter& in, const List& list, const Object& item) {
  const auto* const found = list.cell->value().As<Grown>();
  if (found == nullptr) return in.store().Edit(list).push_back(item);
  const Grown before = *found;
  const ir::Expr added = Pack(Conform(in, item, before.item)).expr;
  const std::optional<ir::Type> type = JoinItemTypes(before.item.type, added.type());
  if (!type) {
    throw Error("type", "this list grows at run time, so its items must be alike, but it holds ",
                before.item.type, " and is given ", added.type());
  }
  FreezeItem(item);
  const ir::Expr stack = ToStack(in.builder(), before.stack, ir::Type::Stack(*type));
  in.store().Regrow(
      list, {ir::Push(in.builder(), stack, Converted(added, *type)), {*type, before.item.layout}});
}

Object AsItem(Interpreter& in, const Grown& items, const ir::Expr& element) {
  Object item = Unpack(in, items.item.layout, ir::MatchWeakness(element, items.item.type));
  FreezeItem(item);
  return item;
}

Object ItemAt(Interpreter& in, const Grown& items, const Tensor& index) {
  ir::Builder& builder = in.builder();
  const Tensor place = CheckIndex(AsIndex(index), ir::Length(builder, items.stack), true);
  const ir::Expr unused = ir::PlaceholderOf(items.stack.type().member());
  const ir::Expr rest = builder.Loop(
      items.stack.type(), items.stack,
      [&](const ir::Expr& stack) { return ir::ToExpr(ir::Length(builder, stack) > place + 1); },
      [&](const ir::Expr& stack) { return ir::Pop(builder, stack, unused).second; });
  return AsItem(in, items, ir::Pop(builder, rest, unused).first);
}

Tensor StackItems(Interpreter& in, const Grown& items) {
  RequireArrays(items);
  const Tensor count = ir::Length(in.builder(), items.stack);
  return ir::ToTensor(ir::StackList(in.builder(), items.stack, count));
}

Tensor ConcatItems(Interpreter& in, const Grown& items, std::optional<int64_t> axis) {
  const TensorSpec& spec = RequireArrays(items);
  if (axis)
    return ir::ToTensor(ir::ConcatList(in.builder(), items.stack, NormalAxis(*axis, spec.rank())));
  const ir::Type vectors = ir::Type::Stack(ir::Type::Tensor(spec.With({kUnknown})));
  const ir::Expr flat = ir::MapList(in.builder(), items.stack, vectors, [](const ir::Expr& item) {
    return ir::ToExpr(Flatten(ir::ToTensor(item)));
  });
  return ir::ToTensor(ir::ConcatList(in.builder(), flat, 0));
}

}  // namespace tributary::frontend
