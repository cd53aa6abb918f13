#include "compiler/frontend/python/iteration.h"

#include <utility>

#include "compiler/frontend/interpreter/control_flow.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/python/left_out.h"
#include "compiler/frontend/values/grown.h"
#include "compiler/frontend/values/layout.h"
#include "compiler/frontend/values/placed.h"
#include "compiler/frontend/values/text.h"
#include "compiler/ir/traced_values.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

Error UnknownLength() {
  return Error("not-constant", "the number of items here is known only at run time")
      .Help(kHelpForCollecting);
}

Iterator IterateItems(Interpreter& in, const Object& container) {
  return IterateKnown(
      in, [container] { return std::ssize(*ItemsOf(container)); },
      [container](int64_t i) { return (*ItemsOf(container))[i]; });
}

Iterator IterateView(Interpreter& in, const View& view) {
  const auto size = [view, at_first = std::ssize(EntriesOf(view.dict)->keys)] {
    if (std::ssize(EntriesOf(view.dict)->keys) == at_first) return at_first;
    throw Error("mutation", "the dict changed its size during the loop over it")
        .Help("loop over list(d) instead");
  };
  return IterateKnown(in, size, [view](int64_t i) -> Object {
    const Entries& entries = EntriesOf(view.dict)->InOrder();
    if (view.part == View::Part::kItems) return Tuple{{entries.keys[i], entries.values[i]}};
    return view.part == View::Part::kKeys ? entries.keys[i] : entries.values[i];
  });
}

// This makes all the items at once, where Python makes them one by one. So making them must have no
// effect that shows the difference.
Iterator IterateGenerator(Interpreter& in, const Object& generator) {
  const int64_t prints = in.builder().prints();
  const Store::Reads reads(in.store());
  Iterator items = IterateItems(in, Tuple{Drain(in, generator)});
  Changes read = reads.cells();
  for (auto& [cell, value] : read) value = cell->value();
  items.has_next = [read, has_next = items.has_next, is_silent = in.builder().prints() == prints] {
    if (is_silent && AreUnchanged(read)) return has_next();
    throw Error("unsupported",
                "this generator prints, or reads what changes while it is gone through")
        .Help("make it a list comprehension, or loop over it alone");
  };
  return items;
}

// `unpack` makes an item of an element.
Iterator IterateSequence(Interpreter& in, const Opaque& sequence,
                         std::function<Object(const ir::Expr&)> unpack) {
  const CellPtr rest = in.store().NewCell(sequence);
  return {.has_next = [&in, rest] { return FindLength(in, rest->value()) > 0; },
          .next =
              [&in, rest, unpack = std::move(unpack)] {
                const Opaque list = *rest->value().As<Opaque>();
                const auto [first, others] =
                    ir::Pop(in.builder(), list.expr, ir::PlaceholderOf(list.expr.type().member()));
                in.store().Write(rest, Opaque{others, list.member});
                return unpack(first);
              }};
}

Iterator IterateGrown(Interpreter& in, const Object& list) {
  const Grown items = *GrownOf(list);
  const ir::Expr in_order =
      ir::PushAll(in.builder(), items.stack, ir::MakeEmptyList(items.stack.type()));
  Iterator iterator =
      IterateSequence(in, {in_order, items.item.layout},
                      [&in, items](const ir::Expr& element) { return AsItem(in, items, element); });
  iterator.has_next = [list, stack = items.stack, has_next = iterator.has_next] {
    if (GrownOf(list) != nullptr && GrownOf(list)->stack == stack) return has_next();
    throw Error("mutation", "the list changed its length during the loop over it")
        .Help("loop over list(x) instead");
  };
  return iterator;
}

}  // namespace

Tensor FindLength(Interpreter& in, const Object& value) {
  if (const Grown* const items = GrownOf(value)) return ir::Length(in.builder(), items->stack);
  if (const Objects* const items = ItemsOf(value)) return std::ssize(*items);
  if (const Entries* const entries = EntriesOf(value)) return std::ssize(entries->keys);
  if (const auto* view = value.As<View>()) return FindLength(in, view->dict);
  if (const auto* text = value.As<Str>()) return std::ssize(Characters(text->text));
  if (const auto* range = value.As<Range>())
    return RangeLength(range->start, range->stop, range->step);
  if (const auto* batches = value.As<Batches>()) return batches->count;
  if (const auto* array = value.As<Tensor>(); array && array->rank() > 0) return Dim(*array, 0);
  const auto* opaque = value.As<Opaque>();
  return opaque && opaque->expr.type().is_list() ? ir::Length(in.builder(), opaque->expr)
                                                 : Tensor();
}

Iterator IterateKnown(Interpreter& in, const std::function<int64_t()>& size,
                      std::function<Object(int64_t)> at) {
  const CellPtr position = in.store().NewCell(Tensor(0));
  const auto index = [position] {
    const Tensor& now = *position->value().As<Tensor>();
    if (!now.is_dense()) throw UnknownLength();
    return now.As<int64_t>();
  };
  return {.has_next = [size, index] { return Tensor::Bool(index() < size()); },
          .next =
              [&in, size, at = std::move(at), position, index] {
                const int64_t now = index();
                if (now >= size())
                  throw Error("unsupported", "this iterator is advanced from two places at once");
                in.store().Write(position, Tensor(now + 1));
                return at(now);
              },
          .length = size(),
          .must_unroll = true};
}

Iterator IterateIndices(Interpreter& in, const Tensor& count,
                        std::function<Object(const Tensor&)> at) {
  const CellPtr position = in.store().NewCell(Tensor(0));
  return {.has_next = [position, count] { return *position->value().As<Tensor>() < count; },
          .next =
              [&in, position, at = std::move(at)] {
                const Tensor index = *position->value().As<Tensor>();
                in.store().Write(position, index + 1);
                return at(index);
              },
          .length = count.is_dense() ? std::optional(count.As<int64_t>()) : std::nullopt};
}

Iterator Iterate(Interpreter& in, const Object& value) {
  if (const auto* iterator = value.As<Iterator>()) return *iterator;
  in.NoteWholeUse(value);
  if (GrownOf(value)) return IterateGrown(in, value);
  if (ItemsOf(value)) return IterateItems(in, value);
  if (value.As<Dict>()) return IterateView(in, {value, View::Part::kKeys});
  if (const auto* view = value.As<View>()) return IterateView(in, *view);
  if (const auto* text = value.As<Str>()) return IterateItems(in, Tuple{Characters(text->text)});
  if (value.As<Generator>()) return IterateGenerator(in, value);
  if (const auto* batches = value.As<Batches>())
    return IterateIndices(in, batches->count, batches->at);
  if (const auto* range = value.As<Range>()) {
    return IterateIndices(in, FindLength(in, value), [range = *range](const Tensor& i) {
      return range.start + i * range.step;
    });
  }
  if (const auto* array = value.As<Tensor>(); array && array->rank() > 0) {
    return IterateIndices(in, Dim(*array, 0),
                          [x = *array](const Tensor& i) { return FromTensor(Take(x, i, 0)); });
  }
  if (AsPlaced(value)) return Iterate(in, Unzip(in, value));
  if (const auto* sequence = value.As<Opaque>()) {
    return IterateSequence(in, *sequence,
                           [&in, layout = sequence->member](const ir::Expr& element) {
                             return Unpack(in, layout, element);
                           });
  }
  throw Error("type", Describe(value), " has no items to go through");
}

Flow LoopOver(Interpreter& in, const Object& iterable, absl::FunctionRef<Flow(const Object&)> body,
              bool has_else) {
  if (const auto* generator = iterable.As<Generator>()) return generator->for_each(body);
  const Iterator items = Iterate(in, iterable);
  const auto step = [&] {
    in.Charge(1);
    return body(items.next());
  };
  return in.control().Repeat(
      {items.has_next, step, items.length, items.must_unroll, has_else, items.finish});
}

void ForEach(Interpreter& in, const Object& iterable,
             absl::FunctionRef<void(const Object&)> visit) {
  LoopOver(in, iterable, [&](const Object& item) {
    visit(item);
    return Flow::Of(Exit::kNext);
  });
}

Tensor FindFirst(Interpreter& in, const Object& iterable,
                 absl::FunctionRef<Tensor(const Object&)> test) {
  const CellPtr found = in.store().NewCell(Tensor::Bool(false));
  Flow flow = LoopOver(in, iterable, [&](const Object& item) {
    return in.control().Branch(
        test(item), [] { return Flow::Of(Exit::kBreak); }, [] { return Flow::Of(Exit::kNext); });
  });
  in.control().Then(std::move(flow), Exit::kBreak, [&] {
    in.store().Write(found, Tensor::Bool(true));
    return Flow::Of(Exit::kNext);
  });
  return *found->value().As<Tensor>();
}

Object Fold(Interpreter& in, const Object& iterable, const Object& initial,
            absl::FunctionRef<Object(const Object& total, const Object& item)> step,
            const Object& if_empty) {
  const CellPtr total = in.store().NewCell(initial.defined() ? initial : Unset{});
  const CellPtr started = in.store().NewCell(Tensor::Bool(initial.defined()));
  const auto has_started = [&] { return *started->value().As<Tensor>(); };
  ForEach(in, iterable, [&](const Object& item) {
    const Object before = Usable(total->value(), "the running total");
    in.store().Write(total,
                     in.control().Choose(
                         has_started(), [&] { return step(before, item); }, [&] { return item; }));
    in.store().Write(started, Tensor::Bool(true));
  });
  const auto result = [&] { return Usable(total->value(), "the running total"); };
  if (if_empty.defined())
    return in.control().Choose(has_started(), result, [&] { return if_empty; });
  if (total->value().As<Unset>())
    throw Error("call", "there are no items, and no value to start from");
  in.Check(has_started(), [] { return Text("there are no items, and no value to start from"); });
  return result();
}

Object Collect(Interpreter& in, const Object& iterable) {
  if (const Grown* const items = GrownOf(iterable)) return List{in.store().NewListCell(*items)};
  if (ItemsOf(iterable)) return in.store().NewList(Drain(in, iterable));
  Object list = in.store().NewList({});
  const auto require_usable = [&contents = list.As<List>()->cell] {
    if (contents->value().As<Unusable>()) throw UnknownLength();
  };
  ForEach(in, iterable, [&](const Object& item) {
    require_usable();
    Append(in, *list.As<List>(), item);
  });
  require_usable();
  return list;
}

Objects Drain(Interpreter& in, const Object& iterable) {
  if (const Objects* const items = ItemsOf(iterable)) {
    in.NoteWholeUse(iterable);
    in.Charge(std::ssize(*items) / 8);
    return *items;
  }
  const Object list = Collect(in, iterable);
  if (GrownOf(list)) throw UnknownLength();
  return *ItemsOf(list);
}

}  // namespace tributary::frontend
