#include "compiler/frontend/interpreter/join.h"

#include <algorithm>

#include "base/error.h"
#include "compiler/frontend/values/grown.h"
#include "compiler/frontend/values/layout.h"
#include "compiler/ir/assignability.h"
#include "compiler/ir/traced_values.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

[[noreturn]] void Differ(const std::string& a, const std::string& b) {
  throw Error("type", "is ", a, " on one path through a run-time branch or loop, and ",
              a == b ? "a different one" : b, " on another");
}

// A number, an array, a string or a sequence as a building block.
std::optional<ir::Expr> LeafOf(const Object& value) {
  if (const auto* opaque = value.As<Opaque>()) return opaque->expr;
  if (value.As<Tensor>() || value.As<Str>()) return ir::ToExpr(RequireTensor(value, ""));
  return std::nullopt;
}

bool AreEqual(const ir::Expr& a, const ir::Expr& b) {
  const auto* x = a.As<ir::Literal>();
  const auto* y = b.As<ir::Literal>();
  return a == b ||
         (x && y && x->value.defined() && y->value.defined() && Identical(x->value, y->value));
}

Packed PackItem(const Object& item) {
  const absl::StatusOr<Packed> packed = Catch(kRefused, [&] { return Pack(item); });
  if (packed.ok() && packed->expr.type().is_local()) return *packed;
  throw Error("type", "grows at run time, so it cannot hold ", Describe(item));
}

// Whether both are of this kind, or one is and the other is Unset.
template <typename Kind>
bool Both(const Object& a, const Object& b) {
  return (a.As<Kind>() || a.As<Unset>()) && (b.As<Kind>() || b.As<Unset>());
}

template <typename Kind, typename Member>
const Member* Part(const Object& value, Member Kind::* member) {
  const Kind* const object = value.As<Kind>();
  return object ? &(object->*member) : nullptr;
}

template <typename Container>
CellPtr CellOf(const Object& value) {
  return value.As<Container>() ? value.As<Container>()->cell : nullptr;
}

}  // namespace

const Object& Outcome::Read(const CellPtr& cell) const {
  const auto changed = changes.find(cell);
  return changed == changes.end() ? cell->value() : changed->second;
}

Changes Joiner::Join(const Outcome* a, const Outcome* b) {
  outcomes_ = {a, b};
  containers_.clear();
  Changes joined;
  for (const Outcome* outcome : outcomes_) {
    if (outcome == nullptr) continue;
    for (const auto& [cell, unused] : outcome->changes) {
      if (cell->birth() >= start_ || joined.contains(cell)) continue;
      name_ = cell->name();
      joined.emplace(cell, JoinCell(a ? a->Read(cell) : Unset{}, b ? b->Read(cell) : Unset{},
                                    cell->is_list()));
    }
  }
  name_.clear();
  return joined;
}

Object Joiner::JoinCell(const Object& a, const Object& b, bool is_list) {
  if (a.As<Unusable>()) return a;
  if (!a.defined() || !b.defined()) {
    return Unusable{"unbound-name",
                    "is not assigned on every path through a run-time branch or loop"};
  }
  const size_t slots = slots_.size();
  Object result = b;
  try {
    if (!b.As<Unusable>()) return is_list ? JoinListItems(a, b) : JoinValues(a, b);
  } catch (const Error& error) {
    if (error.code() != "type") throw;
    result = Unusable{"type", error.what()};
  }
  slots_.erase(slots_.begin() + slots, slots_.end());
  containers_.clear();
  lost_a_value_ = true;
  return result;
}

Object Joiner::JoinValues(const Object& a, const Object& b) {
  const NestingGuard guard;
  const Object& any = a.As<Unset>() ? b : a;
  if (any.As<Unset>() || any.As<Unusable>()) return any;
  if (const auto x = LeafOf(a), y = LeafOf(b); (x || a.As<Unset>()) && (y || b.As<Unset>())) {
    const ir::Expr leaf = JoinLeaves(x, y);
    if (leaf == (x ? x : y)) return any;
    if (leaf.type().is_tensor()) return ir::ToTensor(leaf);
    return Opaque{leaf, any.As<Opaque>()->member};
  }
  if (Both<Tuple>(a, b)) {
    const Object* const x = Part(a, &Tuple::record_class);
    const Object* const y = Part(b, &Tuple::record_class);
    if (x && y && *x != *y) Differ(Describe(a), Describe(b));
    return Tuple{JoinItems(Part(a, &Tuple::items), Part(b, &Tuple::items)), x ? *x : *y};
  }
  if (Both<Entries>(a, b)) return JoinEntries(a.As<Entries>(), b.As<Entries>());
  if (Both<List>(a, b)) return List{JoinContainers(CellOf<List>(a), CellOf<List>(b))};
  if (Both<Dict>(a, b)) return Dict{JoinContainers(CellOf<Dict>(a), CellOf<Dict>(b))};
  if (a == b || a.As<Unset>() || b.As<Unset>() || Both<None>(a, b)) return any;
  Differ(Describe(a), Describe(b));
}

Objects Joiner::JoinItems(const Objects* a, const Objects* b) {
  if (a && b && a->size() != b->size()) {
    Differ(absl::StrCat("of length ", a->size()), absl::StrCat("of length ", b->size()));
  }
  Objects items((a ? a : b)->size());
  for (size_t i = 0; i < items.size(); ++i) {
    items[i] = JoinValues(a ? (*a)[i] : Unset{}, b ? (*b)[i] : Unset{});
  }
  return items;
}

Object Joiner::JoinListItems(const Object& a, const Object& b) {
  const Objects* const x = Part(a, &Tuple::items);
  const Objects* const y = Part(b, &Tuple::items);
  if (!a.As<Grown>() && !b.As<Grown>() && (!x || !y || x->size() == y->size() || !lists_may_grow_))
    return JoinValues(a, b);
  if (!lists_may_grow_ && x != nullptr)
    throw Error("not-constant", "the length of this list is known only at run time");
  if (a.As<Grown>() && a == b && builder_.IsVisible(a.As<Grown>()->stack)) return a;
  std::optional<Annotation> item;
  const auto cover = [&item](const Annotation& next) {
    const std::optional<ir::Type> type = item ? JoinItemTypes(item->type, next.type) : next.type;
    if (!type) {
      throw Error("type", "grows at run time, so its items must be alike, but it has ", item->type,
                  " and ", next.type);
    }
    item = {*type, item ? item->layout : next.layout};
  };
  const auto is_changed = [this](const CellPtr& cell) {
    return std::ranges::any_of(outcomes_, [&cell](const Outcome* outcome) {
      return outcome != nullptr && outcome->changes.contains(cell);
    });
  };
  const auto source_of = [&](const Object& side) -> std::optional<ir::Expr> {
    if (const auto* grown = side.As<Grown>()) {
      cover(grown->item);
      return grown->stack;
    }
    if (side.As<Unset>()) return std::nullopt;
    std::vector<ir::Expr> items;
    for (const Object& each : side.As<Tuple>()->items) {
      const Packed packed = PackItem(each);
      if (std::ranges::any_of(FreezeItem(each), is_changed))
        throw Error("type", "grows at run time, so it cannot hold a list or dict that changes");
      cover(packed.annotation());
      items.push_back(packed.expr);
    }
    return ir::MakeStruct(std::move(items));
  };
  const std::array sources = {source_of(a), source_of(b)};
  const ir::Type type = ir::Type::Stack(item->type);
  return Grown{
      slots_.emplace_back(ir::MakeReference(name_, type, builder_.location()), sources).variable,
      *item};
}

Object Joiner::JoinEntries(const Entries* a, const Entries* b) {
  Entries joined = a ? *a : *b;
  Objects others;
  for (const Object& key : joined.keys) {
    const Object* const other = b ? b->Find(key) : nullptr;
    if (other != nullptr) others.push_back(*other);
  }
  if (b && (others.size() != joined.keys.size() || others.size() != b->keys.size())) {
    Differ("a dict with some keys", "one with other keys");
  }
  if (a && b && a->has_order && (!b->has_order || a->positions != b->positions)) {
    joined.has_order = false;
    lost_a_value_ = true;
  }
  joined.values = JoinItems(a ? &a->values : nullptr, b ? &others : nullptr);
  return joined;
}

CellPtr Joiner::JoinContainers(const CellPtr& a, const CellPtr& b) {
  const auto is_older = [this](const CellPtr& cell) { return cell && cell->birth() < start_; };
  const CellPtr& any = a ? a : b;
  if (is_older(any) && (a == b || !a || !b)) return any;
  if (const auto known = containers_.find({a, b}); known != containers_.end()) return known->second;

  const auto contents = [this](const CellPtr& cell, int side) -> Object {
    if (!cell) return Unset{};
    const Object& held = outcomes_[side]->Read(cell);
    return held.As<Grown>() ? held : Usable(held, "holds a container that");
  };
  CellPtr joined = any->is_list()
                       ? store_.NewListCell(JoinListItems(contents(a, 0), contents(b, 1)))
                       : store_.NewCell(JoinValues(contents(a, 0), contents(b, 1)));
  // The joined container is a copy. A program could notice that if it changed either the copy or
  // the original, and expected to see the change in both.
  const auto is_copied = [&](const CellPtr& cell) {
    return cell && std::ranges::any_of(containers_, [&](const auto& entry) {
             const bool shares = entry.first.first == cell || entry.first.second == cell;
             if (shares) entry.second->Freeze();
             return shares;
           });
  };
  if (is_older(a) || is_older(b) || any->frozen() || (b && b->frozen()) || is_copied(a) ||
      is_copied(b)) {
    for (const CellPtr& cell : {a, b, joined}) {
      if (cell) cell->Freeze();
    }
  }
  return containers_[{a, b}] = joined;
}

ir::Expr Joiner::JoinLeaves(const std::optional<ir::Expr>& a, const std::optional<ir::Expr>& b) {
  const ir::Expr& any = a ? *a : *b;
  if ((!a || !b || AreEqual(*a, *b)) && builder_.IsVisible(any)) return any;
  std::optional<ir::Type> type = any.type();
  if (a && b && a->type().is_tensor() && b->type().is_tensor()) {
    const std::optional<TensorSpec> spec = tributary::Join(a->type().spec(), b->type().spec());
    type = spec ? std::optional(ir::Type::Tensor(*spec)) : std::nullopt;
  } else if (a && b) {
    type = ir::Join(a->type(), b->type());
  }
  if (!type) Differ(a->type().ToString(), b->type().ToString());
  return slots_.emplace_back(ir::MakeReference(name_, *type, builder_.location()), std::array{a, b})
      .variable;
}

Tensor Joiner::JoinTensors(const Tensor& a, const Tensor& b) {
  return ir::ToTensor(JoinLeaves(ir::ToExpr(a), ir::ToExpr(b)));
}

ir::Expr Joiner::Pattern() const {
  std::vector<ir::Expr> variables;
  variables.reserve(slots_.size());
  for (const Slot& slot : slots_) variables.push_back(slot.variable);
  return ir::MakeStruct(std::move(variables));
}

ir::Expr Joiner::Results(int side) const {
  std::vector<ir::Expr> results;
  results.reserve(slots_.size());
  for (const Slot& slot : slots_)
    results.push_back(ConvertToSlot(builder_, slot.sources[side], slot.variable.type()));
  return ir::MakeStruct(std::move(results));
}

ir::Expr ConvertToSlot(ir::Builder& builder, const std::optional<ir::Expr>& source,
                       const ir::Type& type) {
  if (!source) return ir::PlaceholderOf(type);
  if (type.is_list()) return ToStack(builder, *source, type);
  if (!type.is_tensor()) return *source;
  return ir::ToExpr(Cast(ir::ToTensor(*source), type.spec().dtype, type.spec().weak));
}

}  // namespace tributary::frontend
