#include "compiler/frontend/python/iteration.h"

#include <algorithm>
#include <span>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/python/items.h"
#include "compiler/frontend/python/operators.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

Tensor Length(Interpreter& in, const Object& value) {
  if (Tensor length = FindLength(in, value); length.defined()) return length;
  if (AsPlaced(value)) RequireTensor(value, "the argument of len");
  throw Error("type", Describe(value), " has no length");
}

Object MakeRange(Interpreter& in, const Objects& a) {
  const auto index = [&](int i) { return AsIndex(RequireTensor(a[i], "a bound of range")); };
  const Tensor step = a[2].defined() ? index(2) : Tensor(1);
  if (step.is_dense() && step.As<int64_t>() == 0)
    throw Error("call", "the step of a range cannot be zero");
  in.Check(NotEqual(step, 0), [] { return Text("the step of a range cannot be zero"); });
  if (a[1].defined()) return Range{index(0), index(1), step};
  return Range{0, index(0), step};
}

bool IsStarted(const Object& iterable) {
  return iterable.As<Generator>() || iterable.As<Iterator>();
}

// When a zip ends, Python has already taken an item from each part before the first exhausted one.
// This does the same.
Flow DropUntilEnded(Interpreter& in, std::span<const Iterator> parts) {
  const auto end = [&] {
    if (parts[0].finish) parts[0].finish();
    return Flow::Of(Exit::kNext);
  };
  const auto drop = [&] {
    parts[0].next();
    return DropUntilEnded(in, parts.subspan(1));
  };
  return parts.size() == 1 ? end() : in.control().Branch(parts[0].has_next(), drop, end);
}

Iterator Zip(Interpreter& in, const Objects& iterables, bool strict) {
  std::vector<Iterator> parts;
  Iterator zipped{.length = iterables.empty() ? 0 : INT64_MAX};
  for (const Object& iterable : iterables) {
    if (IsStarted(iterable) && std::ranges::count(iterables, iterable) > 1) {
      throw Error("unsupported", "one iterator cannot be zipped with itself")
          .Help("zip slices, as in zip(x[::2], x[1::2])");
    }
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
  if (std::ranges::any_of(iterables, IsStarted)) {
    zipped.finish = [&in, parts] { DropUntilEnded(in, parts); };
  }
  zipped.next = [parts] {
    Objects items;
    for (const Iterator& part : parts) items.push_back(part.next());
    return Tuple{std::move(items)};
  };
  return zipped;
}

// `iter(iterable)`
Object Started(Interpreter& in, const Object& iterable) {
  return IsStarted(iterable) ? iterable : Iterate(in, iterable);
}

// Maps `apply` lazily over the items.
Object Mapped(Interpreter& in, const Object& iterable,
              const std::function<Object(const Object&)>& apply) {
  if (iterable.As<Generator>()) {
    return Generator{[&in, iterable, apply](auto yield) {
      return LoopOver(in, iterable, [&](const Object& item) { return yield(apply(item)); });
    }};
  }
  Iterator items = Iterate(in, iterable);
  items.next = [apply, next = items.next] { return apply(next()); };
  return items;
}

Object Enumerate(Interpreter& in, const Objects& a) {
  const CellPtr count =
      in.store().NewCell(a[1].defined() ? AsIndex(RequireTensor(a[1], "start")) : Tensor(0));
  return Mapped(in, a[0], [&in, count](const Object& item) {
    const Tensor index = *count->value().As<Tensor>();
    in.store().Write(count, index + 1);
    return Tuple{{index, item}};
  });
}

Object Map(Interpreter& in, const Objects& a) {
  const Objects& sources = *ItemsOf(a[1]);
  const bool is_lone = sources.size() == 1;
  return Mapped(in, is_lone ? sources[0] : Zip(in, sources, false),
                [&in, is_lone, function = a[0]](const Object& item) {
                  return in.Call(function, {is_lone ? Objects{item} : *ItemsOf(item)});
                });
}

Object Filter(Interpreter& in, const Objects& a) {
  return Generator{[&in, test = a[0], source = Started(in, a[1])](auto yield) {
    return LoopOver(in, source, [&](const Object& item) {
      return in.control().Branch(
          Truth(in, test.As<None>() ? item : in.Call(test, {{item}})), [&] { return yield(item); },
          [] { return Flow::Of(Exit::kNext); });
    });
  }};
}

Object Next(Interpreter& in, const Objects& a) {
  if (!IsStarted(a[0])) {
    throw Error("type", Describe(a[0]), " is not an iterator").Help("write next(iter(x))");
  }
  const CellPtr first = in.store().NewCell(Unset{});
  const Tensor found = FindFirst(in, a[0], [&](const Object& item) {
    in.store().Write(first, item);
    return Tensor::Bool(true);
  });
  const auto item = [&] { return Usable(first->value(), "the next item"); };
  if (a[1].defined()) return in.control().Choose(found, item, [&] { return a[1]; });
  if (first->value().As<Unset>()) throw Error("call", "the iterator has no more items");
  in.Check(found, [] { return Text("the iterator has no more items"); });
  return item();
}

Object Reversed(Interpreter& in, const Objects& a) {
  if (!a[0].As<Range>() && !a[0].As<Tensor>() && !a[0].As<List>())
    return Iterate(in, GetItem(in, Tuple{Drain(in, a[0])}, SliceIndex{.step = -1}));
  const Tensor count = Length(in, a[0]);
  const auto at = [&in, count, series = a[0]](const Tensor& i) {
    return GetItem(in, series, count - 1 - i);
  };
  if (a[0].As<List>() && !GrownOf(a[0]))
    return IterateKnown(in, [count] { return count.As<int64_t>(); }, at);
  return IterateIndices(in, count, at);
}

// `better` is how a later item must compare with the best so far to replace it.
Native Extreme(const char* better) {
  return [better](Interpreter& in, const Objects& a) {
    const Object items = ItemsOf(a[0])->size() == 1 ? ItemsOf(a[0])->front() : a[0];
    const Object keyed = Mapped(in, items, [&](const Object& item) {
      return Tuple{{IsAbsent(a[1]) ? item : in.Call(a[1], {{item}}), item}};
    });
    const auto step = [&](const Object& so_far, const Object& next) {
      return in.control().Choose(
          Truth(in, Compare(in, better, ItemsOf(next)->front(), ItemsOf(so_far)->front())),
          [&] { return next; }, [&] { return so_far; });
    };
    return ItemsOf(Fold(in, keyed, {}, step, a[2].defined() ? Tuple{{Unset{}, a[2]}} : Object()))
        ->back();
  };
}

Native AnyOrAll(bool all) {
  return [all](Interpreter& in, const Objects& a) -> Object {
    // For a list or a tuple, stopping early cannot be observed, so a fold replaces a branch for
    // each item.
    if (!GrownOf(a[0]) && ItemsOf(a[0])) {
      return Fold(in, a[0], Tensor::Bool(all), [&](const Object& so_far, const Object& item) {
        return ApplyBinary(in, all ? "&" : "|", so_far, Truth(in, item));
      });
    }
    const auto flip = [all](const Tensor& x) { return all ? LogicalNot(x) : x; };
    return flip(FindFirst(in, a[0], [&](const Object& item) { return flip(Truth(in, item)); }));
  };
}

}  // namespace

void AddIteration(Namespace& builtins) {
  builtins.Define("len(object, /)",
                  [](Interpreter& in, const Objects& a) { return Length(in, a[0]); });
  builtins.Define("range(start_or_stop, stop=None, step=1, /)", MakeRange);
  builtins.Define("zip(*iterables, strict=False)", [](Interpreter& in, const Objects& a) {
    return Zip(in, *ItemsOf(a[0]), IsKnownTrue(in, a[1], "strict"));
  });
  builtins.Define("enumerate(iterable, start=0)", Enumerate);
  builtins.Define("map(function, /, *iterables)", Map);
  builtins.Define("filter(function, iterable, /)", Filter);
  builtins.Define("iter(iterable, /)",
                  [](Interpreter& in, const Objects& a) { return Started(in, a[0]); });
  builtins.Define("next(iterator, default=..., /)", Next);
  builtins.Define("reversed(sequence, /)", Reversed);
  builtins.Define(
      "sorted(iterable, /, *, key=None, reverse=False)", [](Interpreter& in, const Objects& a) {
        return in.store().NewList(Sorted(in, a[0], a[1], IsKnownTrue(in, a[2], "reverse")));
      });
  builtins.Define("sum(iterable, /, start=0)", [](Interpreter& in, const Objects& a) {
    return Fold(
        in, a[0], a[1].defined() ? a[1] : Tensor(0),
        [&](const Object& total, const Object& item) { return ApplyBinary(in, "+", total, item); });
  });
  builtins.Define("min(*values, key=None, default=...)", Extreme("<"));
  builtins.Define("max(*values, key=None, default=...)", Extreme(">"));
  builtins.Define("any(iterable, /)", AnyOrAll(false));
  builtins.Define("all(iterable, /)", AnyOrAll(true));
}

}  // namespace tributary::frontend
