#include <algorithm>
#include <utility>

#include "compiler/frontend/attributes.h"
#include "compiler/frontend/interpreter.h"
#include "compiler/frontend/items.h"
#include "compiler/frontend/iteration.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/operators.h"
#include "compiler/frontend/text.h"
#include "tensor/functions.h"
#include "tensor/op_table.h"

namespace tributary::frontend {
namespace {

Tensor Length(Interpreter& in, const Value& value) {
  if (Tensor length = FindLength(in, value); length.defined()) return length;
  if (AsPlaced(value)) RequireTensor(value, "the argument of len");
  throw Error("type", Describe(value), " has no length");
}

Value MakeRange(Interpreter& in, const Values& a) {
  const auto index = [&](int i) { return AsIndex(RequireTensor(a[i], "a bound of range")); };
  const Tensor step = a[2].defined() ? index(2) : Tensor(1);
  if (step.is_dense() && step.As<int64_t>() == 0)
    throw Error("call", "the step of a range cannot be zero");
  in.Check(NotEqual(step, 0), [] { return Text("the step of a range cannot be zero"); });
  return a[1].defined() ? Range{index(0), index(1), step} : Range{0, index(0), step};
}

Iterator Zip(Interpreter& in, const Values& iterables, bool strict) {
  std::vector<Iterator> parts;
  Iterator zipped{.length = iterables.empty() ? 0 : INT64_MAX};
  for (const Value& iterable : iterables) {
    const Iterator& part = parts.emplace_back(Iterate(in, iterable));
    zipped.must_unroll |= part.must_unroll;
    zipped.length =
        zipped.length && part.length ? std::min(zipped.length, part.length) : std::nullopt;
  }
  zipped.has_next = [&in, parts, strict] {
    Tensor all = Tensor::Bool(!parts.empty());
    Tensor any = Tensor::Bool(false);
    bool has_ended = false;
    for (const Iterator& part : parts) {
      const Tensor has = part.has_next();
      has_ended |= has.is_dense() && !has.As<bool>();
      all = all & has;
      any = any | has;
    }
    if (strict)
      in.Check(Equal(all, any), [] { return Text("the arguments of zip have different lengths"); });
    return has_ended ? Tensor::Bool(false) : all;
  };
  zipped.next = [parts] {
    Values items;
    for (const Iterator& part : parts) items.push_back(part.next());
    return Tuple{std::move(items)};
  };
  return zipped;
}

Value Enumerate(Interpreter& in, const Values& a) {
  const CellPtr count =
      in.store().NewCell(a[1].defined() ? AsIndex(RequireTensor(a[1], "start")) : Tensor(0));
  Iterator items = Iterate(in, a[0]);
  items.next = [&in, count, next = items.next] {
    const Tensor index = *count->value().As<Tensor>();
    in.store().Write(count, index + 1);
    return Tuple{{index, next()}};
  };
  return items;
}

Value Map(Interpreter& in, const Values& a) {
  Iterator items = Zip(in, *ItemsOf(a[1]), false);
  items.next = [&in, function = a[0], next = items.next] {
    return in.Call(function, {*ItemsOf(next())});
  };
  return items;
}

Value Reversed(Interpreter& in, const Values& a) {
  if (!a[0].As<Range>() && !a[0].As<Tensor>()) {
    Values items = Drain(in, a[0]);
    std::ranges::reverse(items);
    return Iterate(in, Tuple{std::move(items)});
  }
  const Tensor count = Length(in, a[0]);
  return IterateIndices(in, count, [&in, count, series = a[0]](const Tensor& i) {
    return GetItem(in, series, count - 1 - i);
  });
}

bool IsKnownTrue(Interpreter& in, const Value& flag) {
  return flag.defined() && RequireConstantInt(Truth(in, flag), "this flag");
}

Value Sorted(Interpreter& in, const Values& a) {
  std::vector<std::pair<Value, Value>> keyed;
  for (const Value& item : Drain(in, a[0]))
    keyed.emplace_back(IsAbsent(a[1]) ? item : in.Call(a[1], {{item}}), item);
  const char* const before = IsKnownTrue(in, a[2]) ? ">" : "<";
  std::ranges::stable_sort(keyed, [&](const auto& x, const auto& y) {
    in.Charge(1);
    const Tensor order = Truth(in, Compare(in, before, x.first, y.first));
    if (!order.is_dense()) {
      throw Error("not-constant", "sorted needs values that are known at compile time")
          .Help("use tb.sort on an array");
    }
    return order.As<bool>();
  });
  Values items;
  for (auto& [key, item] : keyed) items.push_back(std::move(item));
  return in.store().NewList(std::move(items));
}

// `better` is how a later item must compare with the best so far to replace it.
Native Extreme(const char* better) {
  return [better](Interpreter& in, const Values& a) {
    const Value items = ItemsOf(a[0])->size() == 1 ? ItemsOf(a[0])->front() : a[0];
    const auto key = [&](const Value& item) {
      return IsAbsent(a[1]) ? item : in.Call(a[1], {{item}});
    };
    const Value keyed = Generator{[&](auto yield) {
      ForEach(in, items, [&](const Value& item) { yield(Tuple{{key(item), item}}); });
    }};
    const Value best = Fold(in, keyed, {}, [&](const Value& so_far, const Value& next) {
      return in.control().Choose(
          Truth(in, Compare(in, better, ItemsOf(next)->front(), ItemsOf(so_far)->front())),
          [&] { return next; }, [&] { return so_far; });
    });
    return ItemsOf(best)->back();
  };
}

Native AnyOrAll(bool all) {
  return [all](Interpreter& in, const Values& a) {
    return Fold(in, a[0], Tensor::Bool(all), [&](const Value& so_far, const Value& item) {
      return ApplyBinary(in, all ? "&" : "|", so_far, Truth(in, item));
    });
  };
}

Value Round(Interpreter& in, const Values& a) {
  const Tensor x = RequireTensor(a[0], "what is rounded");
  if (!IsAbsent(a[1])) {
    throw Error("unsupported", "round takes no number of digits")
        .Help("format with f\"{x:.3f}\", or scale and use tb.round");
  }
  return Convert(in, Apply("round", {x}), {.dtype = DType::kInt64, .weak = true});
}

Value IsInstance(Interpreter& in, const Values& a) {
  const NestingGuard guard;
  const Value& type = a[1];
  if (type.As<Tuple>()) {
    return Tensor::Bool(std::ranges::any_of(*ItemsOf(type), [&](const Value& one) {
      return IsKnownTrue(in, IsInstance(in, {a[0], one}));
    }));
  }
  const auto* tuple = a[0].As<Tuple>();
  if (type.As<RecordClass>()) return Tensor::Bool(tuple && tuple->record_class == type);
  const std::string name = type.As<Builtin>() ? type.As<Builtin>()->signature.name : "";
  if (name == "tuple" || name == "list" || name == "dict") {
    return Tensor::Bool(name == "tuple"  ? tuple != nullptr
                        : name == "list" ? a[0].As<List>() != nullptr
                                         : a[0].As<Dict>() != nullptr);
  }
  const auto* annotation = type.As<Annotation>();
  if (annotation == nullptr || !annotation->type.is_tensor())
    throw Error("type", Describe(type), " is not a class");
  const TensorSpec& wanted = annotation->type.spec();
  if (wanted.dtype == DType::kString) return Tensor::Bool(IsText(a[0]));
  const auto* x = a[0].As<Tensor>();
  const bool bool_as_int =
      x && x->weak() && wanted.weak && x->dtype() == DType::kBool && IsInteger(wanted.dtype);
  return Tensor::Bool(x && (x->spec() == wanted || bool_as_int));
}

Native Print(std::function<void(const std::string&)> print) {
  return [print = std::move(print)](Interpreter& in, const Values& a) {
    Tensors parts;
    for (const Value& value : *ItemsOf(a[0])) {
      if (!parts.empty()) parts.push_back(IsAbsent(a[1]) ? Text(" ") : ToText(a[1], false));
      parts.push_back(ToText(value, false));
    }
    const Value line = Concatenate(in, parts);
    if (!in.builder().in_scope() && line.As<Str>()) {
      if (print) print(line.As<Str>()->text);
    } else {
      in.builder().Call(ir::IntrinsicId::kPrint, ir::ToExpr(ToText(line, false)));
    }
    return None{};
  };
}

void AddContainers(Namespace& names) {
  const auto items = [](Interpreter& in, const Value& source) {
    return source.defined() ? Drain(in, source) : Values();
  };
  names.Define(
      "tuple(iterable=None, /)",
      [items](Interpreter& in, const Values& a) { return Tuple{items(in, a[0])}; },
      TupleAnnotation);
  names.Define("list(iterable=None, /)", [items](Interpreter& in, const Values& a) {
    return in.store().NewList(items(in, a[0]));
  });
  names.Define("dict(source=None, /, **named)", [](Interpreter& in, const Values& a) {
    Entries entries;
    if (a[0].defined()) Update(in, entries, a[0]);
    Update(in, entries, a[1]);
    return in.store().NewDict(std::move(entries));
  });
  names.Define("len(object, /)", [](Interpreter& in, const Values& a) { return Length(in, a[0]); });
  names.Define("range(start_or_stop, stop=None, step=1, /)", MakeRange);
  names.Define("zip(*iterables, strict=False)", [](Interpreter& in, const Values& a) {
    return Zip(in, *ItemsOf(a[0]), IsKnownTrue(in, a[1]));
  });
  names.Define("enumerate(iterable, start=0)", Enumerate);
  names.Define("map(function, /, *iterables)", Map);
  names.Define("reversed(sequence, /)", Reversed);
  names.Define("sorted(iterable, /, *, key=None, reverse=False)", Sorted);
}

void AddNumbers(Namespace& names) {
  for (const auto& [name, dtype] :
       {std::pair{"bool", DType::kBool}, {"int", DType::kInt64}, {"float", DType::kFloat64}}) {
    names.Add(name, Annotation{ir::Type::Tensor({.dtype = dtype, .weak = true})});
  }
  names.Add("abs", OpFunction{OpTable::Get().Find("abs")});
  names.Add("pow", OpFunction{OpTable::Get().Find("pow")});
  names.Define("round(number, ndigits=None)", Round);
  names.Define("divmod(a, b, /)", [](Interpreter& in, const Values& a) {
    return Tuple{{ApplyBinary(in, "//", a[0], a[1]), ApplyBinary(in, "%", a[0], a[1])}};
  });
  names.Define("sum(iterable, /, start=0)", [](Interpreter& in, const Values& a) {
    return Fold(
        in, a[0], a[1].defined() ? a[1] : Tensor(0),
        [&](const Value& total, const Value& item) { return ApplyBinary(in, "+", total, item); });
  });
  names.Define("min(*values, key=None)", Extreme("<"));
  names.Define("max(*values, key=None)", Extreme(">"));
  names.Define("any(iterable, /)", AnyOrAll(false));
  names.Define("all(iterable, /)", AnyOrAll(true));
}

}  // namespace

Namespace PythonBuiltins(std::function<void(const std::string&)> print) {
  Namespace names;
  AddContainers(names);
  AddNumbers(names);
  names.Add("str", Annotation{ir::Type::Scalar(DType::kString)});
  // Tributary never runs a file as a script.
  names.Add("__name__", Str{"__tributary__"});
  names.Define("repr(object, /)",
               [](Interpreter&, const Values& a) { return FromTensor(ToText(a[0], true)); });
  names.Define("print(*values, sep=' ')", Print(std::move(print)));
  names.Define("isinstance(object, classinfo, /)", IsInstance);
  names.Define("hasattr(object, name, /)", [](Interpreter& in, const Values& a) {
    return Tensor::Bool(FindAttribute(in, a[0], RequireStr(a[1], "the name")).defined());
  });
  names.Define("getattr(object, name, /)", [](Interpreter& in, const Values& a) {
    return GetAttribute(in, a[0], RequireStr(a[1], "the name"));
  });
  return names;
}

}  // namespace tributary::frontend
