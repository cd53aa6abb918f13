#include "compiler/frontend/values/layout.h"

#include <algorithm>
#include <utility>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/values/placed.h"
#include "compiler/frontend/values/text.h"
#include "compiler/ir/assignability.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

using Kind = Layout::Kind;

// Returns a container's layout, without its children, and its items. Anything that is not a
// container gets the layout of an array.
std::pair<Layout, Objects> Open(const Object& value) {
  if (value.As<None>()) return {{Kind::kNone}, {}};
  if (const Entries* const entries = EntriesOf(value))
    return {{Kind::kDict, {}, entries->keys}, entries->values};
  if (value.As<List>()) return {{Kind::kList}, *ItemsOf(value)};
  const auto* tuple = value.As<Tuple>();
  if (tuple == nullptr) return {};
  Layout layout{.kind = Kind::kTuple, .record_class = tuple->record_class};
  if (const auto* record = tuple->record_class.As<RecordClass>()) {
    for (const Signature::Parameter& field : record->signature.parameters)
      layout.keys.emplace_back(Str{field.name});
  }
  return {std::move(layout), tuple->items};
}

std::vector<std::string> NamesOf(const Layout& layout) {
  std::vector<std::string> names;
  names.reserve(layout.keys.size());
  for (const Object& key : layout.keys) names.push_back(*ToText(key, false).data<std::string>());
  return names;
}

// Returns the items of `value` in the order of `layout`, which has `count` items. They are matched
// by name if both have names, and otherwise by position. Returns nothing if they do not correspond.
std::optional<Objects> Corresponding(const Object& value, const Layout& layout, size_t count) {
  auto [own, items] = Open(value);
  if (own.kind == Kind::kArray || items.size() != count) return std::nullopt;
  if (own.keys.empty()) return items;
  if (layout.keys.empty()) return own.kind == Kind::kDict ? std::nullopt : std::optional(items);
  Entries by_key;
  for (size_t i = 0; i < count; ++i) by_key.Set(own.keys[i], items[i]);
  for (size_t i = 0; i < count; ++i) {
    const Object* const item = by_key.Find(layout.keys[i]);
    if (item == nullptr) return std::nullopt;
    items[i] = *item;
  }
  return items;
}

Object ConformTensor(const Object& value, const TensorSpec& target) {
  const auto* x = value.As<Tensor>();
  if (x == nullptr || !target.is_scalar() || x->rank() > 0) return value;
  const bool adapts = x->weak() && target.dtype != DType::kString &&
                      CommonDType(x->spec(), target.With({})) == target.dtype;
  return adapts || x->dtype() == target.dtype ? Cast(*x, target.dtype, target.weak) : value;
}

Object ConformPlaced(Interpreter& in, const Object& value, const Annotation& target) {
  const Objects leaves = TreeLeaves(in, value);
  if (leaves.empty() || !std::ranges::all_of(leaves, AsPlaced)) return value;
  Object zipped = Zip(in, value);
  const Opaque& placed = *zipped.As<Opaque>();
  const ir::Type& type = placed.expr.type();
  const Annotation member{target.type.member(), target.layout.children[0]};
  if (type.placement() == target.type.placement() && ir::IsAssignable(target.type, type)) {
    return Opaque{placed.expr, member.layout};
  }
  // Mapping would turn values that are equal at all clients into one for each.
  if (target.type.is_at(ir::Placement::kAllClients)) return zipped;
  return MapPlaced(in, placed, [&](const Object& item) { return Conform(in, item, member); });
}

}  // namespace

Packed Pack(const Object& value) {
  const NestingGuard guard;
  if (value.As<Tensor>() || value.As<Str>()) return {ir::ToExpr(RequireTensor(value, ""))};
  if (const auto* opaque = value.As<Opaque>())
    return {opaque->expr, {Kind::kOpaque, {opaque->member}}};
  auto [layout, items] = Open(value);
  if (layout.kind == Kind::kArray) {
    throw Error("type", Describe(value), " is not data, so it cannot be a result or be placed")
        .Help("data is numbers, strings and arrays, in tuples, lists, dicts and NamedTuples");
  }
  std::vector<ir::Expr> elements;
  for (const Object& item : items) {
    Packed packed = Pack(item);
    elements.push_back(std::move(packed.expr));
    layout.children.push_back(std::move(packed.layout));
  }
  return {ir::MakeStruct(std::move(elements), NamesOf(layout)), std::move(layout)};
}

Object Contain(Interpreter& in, const Layout& layout, Objects items) {
  in.Charge(std::ssize(items));
  if (layout.kind == Kind::kNone) return None{};
  if (layout.kind == Kind::kList) return in.store().NewList(std::move(items));
  if (layout.kind == Kind::kTuple) return Tuple{std::move(items), layout.record_class};
  Entries entries;
  for (size_t i = 0; i < items.size(); ++i) entries.Set(layout.keys[i], std::move(items[i]));
  return in.store().NewDict(std::move(entries));
}

Object Unpack(Interpreter& in, const Layout& layout, const ir::Expr& expr) {
  if (layout.kind == Kind::kArray) return FromTensor(ir::ToTensor(expr));
  if (layout.kind == Kind::kOpaque) return Opaque{expr, layout.children[0]};
  Objects items;
  for (int i = 0; i < std::ssize(layout.children); ++i) {
    items.push_back(Unpack(in, layout.children[i], ir::Select(expr, i)));
  }
  return Contain(in, layout, std::move(items));
}

Annotation ToAnnotation(Interpreter& in, const Object& value) {
  const NestingGuard guard;
  if (const auto* annotation = value.As<Annotation>()) return *annotation;
  auto [layout, items] = Open(value);
  if (const auto* record = value.As<RecordClass>()) {
    items = record->types;
    for (const syntax::Expression* field : record->annotations) {
      items.push_back(in.EvaluateIn(record->members->enclosing, *field));
    }
    layout = Open(Tuple{items, value}).first;
  }
  if (layout.kind == Kind::kArray) {
    throw Error("type", Describe(value), " is not a type")
        .Help(
            "types are written like float32[None, 3], int, tuple[A, B], Clients[T] or a "
            "NamedTuple");
  }
  std::vector<ir::Type> elements;
  for (const Object& item : items) {
    Annotation element = ToAnnotation(in, item);
    elements.push_back(std::move(element.type));
    layout.children.push_back(std::move(element.layout));
  }
  return {ir::Type::Struct(std::move(elements), NamesOf(layout)), std::move(layout)};
}

Object Conform(Interpreter& in, const Object& value, const Annotation& target) {
  if (target.type.is_tensor()) return ConformTensor(value, target.type.spec());
  if (target.type.is_placed()) return ConformPlaced(in, value, target);
  if (!target.type.is_struct()) return value;
  const bool unzips = AsPlaced(value) && !target.type.is_local() &&
                      AsPlaced(value)->expr.type().member().is_struct();
  std::optional<Objects> items = Corresponding(unzips ? Unzip(in, value) : value, target.layout,
                                               target.layout.children.size());
  if (!items) return value;
  for (size_t i = 0; i < items->size(); ++i) {
    (*items)[i] = Conform(in, (*items)[i], {target.type.elements()[i], target.layout.children[i]});
  }
  return Contain(in, target.layout, *std::move(items));
}

ir::Expr PackAs(Interpreter& in, const Object& value, const Annotation& target, const char* code,
                std::string_view what) {
  ir::Expr expr = Pack(Conform(in, value, target)).expr;
  ir::CheckAssignable(target.type, expr.type(), code, what);
  return expr;
}

Packed TraceFunction(Interpreter& in, ir::Builder::ScopeKind kind, const Annotation* parameter,
                     absl::FunctionRef<Object(const Object&)> body) {
  Layout layout;
  const auto trace = [&](const ir::Expr* pattern) {
    Packed result = Pack(in.Isolated(
        [&] { return body(pattern ? Unpack(in, parameter->layout, *pattern) : Object()); }));
    layout = std::move(result.layout);
    return result.expr;
  };
  ir::Expr lambda =
      parameter ? in.builder().Function(kind, parameter->type,
                                        [&](const ir::Expr& pattern) { return trace(&pattern); })
                : in.builder().Function(kind, [&] { return trace(nullptr); });
  return {std::move(lambda), std::move(layout)};
}

Object MapChildren(Interpreter& in, const Objects& trees,
                   absl::FunctionRef<Object(const Objects&)> apply) {
  auto [layout, items] = Open(trees[0]);
  std::vector<Objects> rows(items.size());
  for (const Object& tree : trees) {
    const std::optional<Objects> others = Corresponding(tree, layout, items.size());
    if (!others) {
      throw Error("type", "these do not have the same structure: ", Describe(trees[0]), " and ",
                  Describe(tree),
                  layout.keys.empty() || Open(tree).first.keys.empty() ? "" : " with other keys");
    }
    for (size_t i = 0; i < items.size(); ++i) rows[i].push_back((*others)[i]);
  }
  for (size_t i = 0; i < items.size(); ++i) items[i] = apply(rows[i]);
  return Contain(in, layout, std::move(items));
}

Object MapTrees(Interpreter& in, const Objects& trees,
                absl::FunctionRef<Object(const Objects&)> apply) {
  const NestingGuard guard;
  const Object& first = trees[0];
  if (!first.As<None>() && EntriesOf(first) == nullptr && ItemsOf(first) == nullptr)
    return apply(trees);
  return MapChildren(in, trees, [&](const Objects& parts) { return MapTrees(in, parts, apply); });
}

Objects TreeLeaves(Interpreter& in, const Object& tree) {
  Objects leaves;
  MapTrees(in, {tree}, [&leaves](const Objects& leaf) { return leaves.emplace_back(leaf[0]); });
  return leaves;
}

}  // namespace tributary::frontend
