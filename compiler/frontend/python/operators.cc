#include "compiler/frontend/python/operators.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/python/items.h"
#include "compiler/frontend/python/iteration.h"
#include "compiler/frontend/values/grown.h"
#include "compiler/frontend/values/secrets.h"
#include "compiler/frontend/values/text.h"
#include "compiler/frontend/values/tree_template.h"
#include "tensor/core_functions.h"
#include "tensor/ops/op_table.h"

namespace tributary::frontend {
namespace {

constexpr auto kBinaryOps =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"+", "add"},
                                                                  {"-", "subtract"},
                                                                  {"*", "multiply"},
                                                                  {"/", "divide"},
                                                                  {"//", "floor_divide"},
                                                                  {"%", "remainder"},
                                                                  {"**", "pow"},
                                                                  {"@", "matmul"},
                                                                  {"&", "bitwise_and"},
                                                                  {"|", "bitwise_or"},
                                                                  {"^", "bitwise_xor"},
                                                                  {"<<", "bitwise_left_shift"},
                                                                  {">>", "bitwise_right_shift"},
                                                                  {"==", "equal"},
                                                                  {"!=", "not_equal"},
                                                                  {"<", "less"},
                                                                  {"<=", "less_equal"},
                                                                  {">", "greater"},
                                                                  {">=", "greater_equal"}});

constexpr int kComparisons = 6;  // The comparisons are the last rows of the table.

Tensor OnTensors(Interpreter& in, std::string_view op, const Object& left, const Object& right) {
  const bool is_placed = AsPlaced(left) || AsPlaced(right);
  const auto is_array = [](const Object& value) { return value.As<Tensor>() || value.As<Str>(); };
  if (!is_placed && (!is_array(left) || !is_array(right))) {
    throw Error("type", "'", op, "' is not defined on ", Describe(left), " and ", Describe(right))
        .Help(ItemsOf(left) || ItemsOf(right) || left.As<Dict>() || right.As<Dict>()
                  ? "make an array with tb.asarray, or work leaf by leaf with tb.tree_map"
                  : "");
  }
  const std::string what = absl::StrCat("an operand of '", op, "'");
  Objects sides = {left, right};
  if (is_placed) LetServerMeetSecrets(in, sides);
  const Tensor a = RequireTensor(sides[0], what);
  const Tensor b = RequireTensor(sides[1], what);
  const auto row = std::ranges::find(kBinaryOps, op, [](const auto& pair) { return pair.first; });
  const Op& called = *OpTable::Get().Find(row->second);
  in.row_alignment().Check(called, std::array{a, b});
  const auto apply = [&called](const Tensor& x, const Tensor& y) {
    return Call(called, std::array<Argument, 2>{x, y});
  };
  if (!a.weak() || !b.weak()) return apply(a, b);

  // Python divides its integers, and compares them with floats, without rounding them first.
  if (op == "/" && !IsFloating(PromoteDTypes(a.dtype(), b.dtype())))
    return Apply("ops.divide_exactly", {a, b});
  const auto may_round = [](const Tensor& x) {
    return x.dtype() != DType::kBool && !(x.is_dense() && std::abs(x.As<double>()) < 0x1p53);
  };
  const bool compares = row >= kBinaryOps.end() - kComparisons;
  if (!compares || a.dtype() == b.dtype() || !may_round(a) || !may_round(b)) return apply(a, b);
  const auto excess = [](const Tensor& x) {
    return IsFloating(x.dtype()) ? Tensor(0.0) : Apply("ops.rounding_error", {x});
  };
  const Tensor rounded = apply(a, b);
  const Tensor exact = apply(excess(a), excess(b));
  return Where(Equal(a, b), exact, rounded);
}

bool IsSeries(const Object& value) { return ItemsOf(value) || value.As<Str>(); }

Object Like(Interpreter& in, const Object& series, Objects items) {
  in.Charge(std::ssize(items) / 8);
  return series.As<List>() ? in.store().NewList(std::move(items)) : Tuple{std::move(items)};
}

Object Repeat(Interpreter& in, const Object& series, const Object& times) {
  const int64_t count = std::max<int64_t>(RequireConstantInt(times, "the number of repeats"), 0);
  in.Charge(count);
  if (const auto* text = series.As<Str>()) {
    in.Charge(count * std::ssize(text->text) / 8);
    return Concatenate(in, Tensors(count, Text(text->text)));
  }
  const Objects& once = *ItemsOf(series);
  in.Charge(count * std::ssize(once));
  Objects items;
  for (int64_t i = 0; i < count; ++i) items.insert(items.end(), once.begin(), once.end());
  return Like(in, series, std::move(items));
}

Tensor Same(Interpreter& in, const Object& left, const Object& right) {
  // A memoized function gets copies of its arguments, so it cannot test their identity.
  if (!left.As<None>() && !right.As<None>() &&
      (left.As<List>() || left.As<Dict>() || left.As<Tuple>()))
    in.memoized_calls().Forbid();
  const auto* a = left.As<Tensor>();
  const auto* b = right.As<Tensor>();
  if (a && b && a->weak() && b->weak() &&
      (a->dtype() == DType::kBool || b->dtype() == DType::kBool)) {
    return a->dtype() == b->dtype() ? Equal(*a, *b) : Tensor::Bool(false);
  }
  if (left != right && ((a && b) || (left.As<Str>() && right.As<Str>()))) {
    throw Error("unsupported", "'is' does not say whether numbers or strings are equal")
        .Help("use ==");
  }
  const auto same = [&]<typename Kind>(auto Kind::* part) {
    return left.As<Kind>() && right.As<Kind>() && left.As<Kind>()->*part == right.As<Kind>()->*part;
  };
  return Tensor::Bool(left == right || (left.As<None>() && right.As<None>()) ||
                      (left.As<Ellipsis>() && right.As<Ellipsis>()) || same(&List::cell) ||
                      same(&Dict::cell) || same(&Annotation::type) || same(&OpFunction::op));
}

Tensor AreEqual(Interpreter& in, const Object& left, const Object& right) {
  const NestingGuard guard;
  const auto both_equal = [&](const Tensor& so_far, const Object& a, const Object& b) {
    return so_far & Truth(in, AreEqual(in, a, b));
  };
  Tensor equal = Tensor::Bool(true);
  if (const Objects *a = ItemsOf(left), *b = ItemsOf(right); a && b) {
    if (a->size() != b->size() || !left.As<List>() != !right.As<List>()) return Tensor::Bool(false);
    for (size_t i = 0; i < a->size(); ++i) equal = both_equal(equal, (*a)[i], (*b)[i]);
    return equal;
  }
  if (const Entries *a = EntriesOf(left), *b = EntriesOf(right); a && b) {
    for (size_t i = 0; i < a->keys.size(); ++i) {
      const Object* const other = b->Find(a->keys[i]);
      if (other == nullptr) return Tensor::Bool(false);
      equal = both_equal(equal, a->values[i], *other);
    }
    return equal & Tensor::Bool(a->keys.size() == b->keys.size());
  }
  if (left.As<View>() && right.As<View>()) {
    throw Error("unsupported", "views of dicts cannot be compared")
        .Help("compare sorted(a) with sorted(b)");
  }
  const auto is_number = [](const Object& value) { return value.As<Tensor>() && !IsText(value); };
  const auto is_array = [](const Object& value) {
    return value.As<Tensor>() && value.As<Tensor>()->rank() > 0;
  };
  if (IsText(left) && IsText(right)) return Truth(in, OnTensors(in, "==", left, right));
  if ((is_number(left) && is_number(right)) || left.As<Opaque>() || right.As<Opaque>() ||
      (left.As<Range>() && right.As<Range>()) ||
      ((is_array(left) || is_array(right)) && !left.As<None>() && !right.As<None>())) {
    return OnTensors(in, "==", left, right);
  }
  return left.As<Tensor>() || right.As<Tensor>() || ItemsOf(left) || left.As<Dict>()
             ? Tensor::Bool(false)
             : Same(in, left, right);
}

// Tuples and lists are ordered by their first items that differ.
Tensor Order(Interpreter& in, std::string_view op, const Object& left, const Object& right) {
  const NestingGuard guard;
  const Objects* const a = ItemsOf(left);
  const Objects* const b = ItemsOf(right);
  if (a == nullptr || b == nullptr || !left.As<List>() != !right.As<List>()) {
    const Tensor holds = OnTensors(in, op, left, right);
    return IsText(left) && IsText(right) ? Truth(in, holds) : holds;
  }
  Tensor holds = OnTensors(in, op, Tensor(std::ssize(*a)), Tensor(std::ssize(*b)));
  for (size_t i = std::min(a->size(), b->size()); i-- > 0;) {
    holds = Where(Truth(in, AreEqual(in, (*a)[i], (*b)[i])), holds,
                  Truth(in, Order(in, op, (*a)[i], (*b)[i])));
  }
  return holds;
}

Tensor Contains(Interpreter& in, const Object& container, const Object& item) {
  const auto* view = container.As<View>();
  if (view && view->part == View::Part::kKeys) return Contains(in, view->dict, item);
  if (const Entries* const entries = EntriesOf(container)) {
    return IsTraced(item) ? Contains(in, Tuple{entries->keys}, item)
                          : Tensor::Bool(entries->Find(item) != nullptr);
  }
  const auto* number = item.As<Tensor>();
  if (const auto* range = container.As<Range>();
      range && number && IsIntegerOrBool(number->dtype())) {
    const Tensor offset = AsIndex(*number) - range->start;
    const Tensor index = FloorDivide(offset, range->step);
    return Equal(Remainder(offset, range->step), 0) & (index >= 0) &
           (index < FindLength(in, container));
  }
  if (const auto* text = container.As<Str>()) {
    return Tensor::Bool(absl::StrContains(text->text, RequireStr(item, "the left of 'in'")));
  }
  if (container.As<Tensor>() && container.As<Tensor>()->rank() > 0) {
    return Truth(in, Any(AreEqual(in, container, item)));
  }
  if (GrownOf(container) || !ItemsOf(container)) {
    return FindFirst(in, container,
                     [&](const Object& next) { return Truth(in, AreEqual(in, next, item)); });
  }
  return *Fold(in, container, Tensor::Bool(false),
               [&](const Object& found, const Object& next) -> Object {
                 return *found.As<Tensor>() | Truth(in, AreEqual(in, next, item));
               })
              .As<Tensor>();
}

// The one element of `x`.
Tensor Item(const Tensor& x, std::string_view use) {
  if (x.rank() == 0) return x;
  if (x.size() == 1) return Reshape(x, {});
  throw Error("type", x.spec(), " is not one value, so it cannot be ", use)
      .Help("reduce it, as with tb.any, tb.all or tb.sum, or choose by element with tb.where");
}

Tensor ParseNumber(const std::string& text, DType dtype) {
  if (int64_t integer = 0; IsInteger(dtype) && absl::SimpleAtoi(text, &integer)) return integer;
  const bool is_decimal = text.find_first_of("xX(") == std::string::npos;
  if (double real = 0; IsFloating(dtype) && is_decimal && absl::SimpleAtod(text, &real))
    return real;
  throw Error("type", "'", text, "' is not a number of this kind");
}

}  // namespace

Object ApplyUnary(std::string_view op, const Object& operand) {
  const Tensor x = RequireTensor(operand, absl::StrCat("the operand of '", op, "'"));
  if (op == "-") return -x;
  if (op == "+") return x * 1;
  // Python's ~True is -2.
  return Apply("bitwise_invert", {x.weak() && x.dtype() == DType::kBool ? AsIndex(x) : x});
}

Object ApplyBinary(Interpreter& in, std::string_view op, const Object& left, const Object& right) {
  if (op == "+" && IsText(left) && IsText(right)) {
    return Concatenate(in, {ToText(left, false), ToText(right, false)});
  }
  if (op == "+" && left.As<List>() && right.As<List>() && (GrownOf(left) || GrownOf(right)))
    return ApplyInPlace(in, op, Collect(in, left), right);
  if (op == "+" && ItemsOf(left) && ItemsOf(right) && !left.As<List>() == !right.As<List>()) {
    Objects items = *ItemsOf(left);
    items.insert(items.end(), ItemsOf(right)->begin(), ItemsOf(right)->end());
    return Like(in, left, std::move(items));
  }
  const auto is_count = [](const Object& value) {
    return value.As<Tensor>() && value.As<Tensor>()->rank() == 0;
  };
  if (op == "*" && IsSeries(left) && is_count(right)) return Repeat(in, left, right);
  if (op == "*" && IsSeries(right) && is_count(left)) return Repeat(in, right, left);
  if (op == "|" && left.As<Dict>() && right.As<Dict>()) {
    Entries entries;
    for (const Object& side : {left, right}) Update(in, entries, side);
    return in.store().NewDict(std::move(entries));
  }
  if (op == "%" && left.As<Str>())
    throw Error("unsupported", "strings have no '%'").Help("use an f-string");
  return OnTensors(in, op, left, right);
}

Object ApplyInPlace(Interpreter& in, std::string_view op, const Object& left, const Object& right) {
  if (const auto* list = left.As<List>(); list && op == "+") {
    const Object collected = Collect(in, right);
    if (GrownOf(left) || GrownOf(collected)) {
      ForEach(in, collected, [&](const Object& item) { Append(in, *list, item); });
      return left;
    }
    const Objects& more = *ItemsOf(collected);
    Objects& items = in.store().Edit(*list);
    items.insert(items.end(), more.begin(), more.end());
    return left;
  }
  if (const auto* dict = left.As<Dict>(); dict && op == "|" && right.As<Dict>()) {
    // The cost must follow what is added, or filling a dict piece by piece is quadratic.
    Entries more;
    Update(in, more, right);
    Entries& entries = in.store().Edit(*dict);
    entries.has_order &= more.has_order;
    for (size_t i = 0; i < more.keys.size(); ++i) entries.Set(more.keys[i], more.values[i]);
    return left;
  }
  Object result = ApplyBinary(in, op, left, right);
  const auto* list = left.As<List>();
  if (list == nullptr) return result;
  in.store().Edit(*list) = *ItemsOf(result);
  return left;
}

Tensor Compare(Interpreter& in, std::string_view op, const Object& left, const Object& right) {
  if (op == "==") return AreEqual(in, left, right);
  if (op == "is") return Same(in, left, right);
  if (op == "in") return Contains(in, right, left);
  if (op == "!=") return LogicalNot(AreEqual(in, left, right));
  if (op == "is not") return LogicalNot(Same(in, left, right));
  if (op == "not in") return LogicalNot(Contains(in, right, left));
  return Order(in, op, left, right);
}

Objects Sorted(Interpreter& in, const Object& iterable, const Object& key, bool reverse) {
  std::vector<std::pair<Object, Object>> keyed;
  for (const Object& item : Drain(in, iterable))
    keyed.emplace_back(IsAbsent(key) ? item : in.Call(key, {{item}}), item);
  std::ranges::stable_sort(
      keyed, [&](const std::pair<Object, Object>& x, const std::pair<Object, Object>& y) {
        in.Charge(1);
        const Tensor order = Truth(in, Order(in, reverse ? ">" : "<", x.first, y.first));
        if (!order.is_dense()) {
          throw Error("not-constant", "sorting a list needs values that are known at compile time")
              .Help("use tb.sort on an array");
        }
        const bool is_ordered =
            order.As<bool>() ||
            Truth(in, Order(in, reverse ? "<=" : ">=", x.first, y.first)).As<bool>();
        if (!is_ordered)
          throw Error("value", "NaN has no place in a sorted list").Help("use tb.sort on an array");
        return order.As<bool>();
      });
  Objects items;
  for (auto& [unused, item] : keyed) items.push_back(std::move(item));
  return items;
}

Tensor Truth(Interpreter& in, const Object& value) {
  if (const auto* text = value.As<Str>()) return Tensor::Bool(!text->text.empty());
  if (value.As<Tensor>() || AsPlaced(value)) {
    const Tensor x = Item(RequireTensor(value, "a condition"), "true or false");
    return Cast(x.dtype() == DType::kString ? NotEqual(x, Text("")) : x, DType::kBool, true);
  }
  const Tensor length = FindLength(in, value);
  return length.defined() ? length > 0 : Tensor::Bool(!value.As<None>());
}

bool IsKnownTrue(Interpreter& in, const Object& flag, std::string_view what) {
  return flag.defined() && RequireConstantInt(Truth(in, flag), what);
}

Object Convert(Interpreter& in, const Object& value, const TensorSpec& target) {
  if (!target.is_scalar()) throw Error("call", "the type ", target, " cannot be called");
  if (target.dtype == DType::kString) return FromTensor(ToText(value, false));
  if (target.weak && target.dtype == DType::kBool) return Truth(in, value);
  const auto* text = value.As<Str>();
  const Tensor x =
      text ? ParseNumber(text->text, target.dtype) : RequireTensor(value, "what is converted");
  return Cast(target.weak ? Item(x, "a Python number") : x, target.dtype, target.weak);
}

}  // namespace tributary::frontend
