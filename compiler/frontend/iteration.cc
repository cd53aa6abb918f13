#include "compiler/frontend/iteration.h"

#include <utility>

#include "compiler/frontend/interpreter.h"
#include "compiler/frontend/layout.h"
#include "compiler/frontend/placed.h"
#include "compiler/frontend/text.h"
#include "compiler/ir/traced_values.h"
#include "tensor/functions.h"

namespace tributary::frontend {
namespace {

Error UnknownLength() {
  return Error("not-constant", "the number of items here is known only at run time")
      .Help("a list, a tuple or a dict has a fixed length; use an array, or add up in a for loop");
}

// Reads the container again at each step, since Python sees a list grow under its loop.
Iterator IterateItems(Interpreter& in, const Value& container) {
  const CellPtr position = in.store().NewCell(Tensor(0));
  const auto index = [position] {
    const Tensor& at = *position->value().As<Tensor>();
    if (!at.is_dense()) throw UnknownLength();
    return at.As<int64_t>();
  };
  return {.has_next = [container,
                       index] { return Tensor::Bool(index() < std::ssize(*ItemsOf(container))); },
          .next =
              [&in, container, position, index] {
                const int64_t at = index();
                in.store().Write(position, Tensor(at + 1));
                return (*ItemsOf(container))[at];
              },
          .length = std::ssize(*ItemsOf(container)),
          .must_unroll = true};
}

Iterator IterateSequence(Interpreter& in, const Value& sequence) {
  const CellPtr rest = in.store().NewCell(sequence);
  return {.has_next = [&in, rest] { return FindLength(in, rest->value()) > 0; },
          .next =
              [&in, rest] {
                const Opaque list = *rest->value().As<Opaque>();
                const auto [first, others] =
                    ir::Pop(in.builder(), list.expr, ir::PlaceholderOf(list.expr.type().member()));
                in.store().Write(rest, Opaque{others, list.member});
                return Unpack(in, list.member, first);
              }};
}

}  // namespace

Tensor FindLength(Interpreter& in, const Value& value) {
  if (const Values* const items = ItemsOf(value)) return std::ssize(*items);
  if (const Entries* const entries = EntriesOf(value)) return std::ssize(entries->keys);
  if (const auto* text = value.As<Str>()) return std::ssize(Characters(text->text));
  if (const auto* range = value.As<Range>())
    return RangeLength(range->start, range->stop, range->step);
  if (const auto* batches = value.As<Batches>()) return batches->count;
  if (const auto* array = value.As<Tensor>(); array && array->rank() > 0) return Dim(*array, 0);
  const auto* opaque = value.As<Opaque>();
  return opaque && opaque->expr.type().is_list() ? ir::Length(in.builder(), opaque->expr)
                                                 : Tensor();
}

Iterator IterateIndices(Interpreter& in, const Tensor& count,
                        std::function<Value(const Tensor&)> at) {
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

Iterator Iterate(Interpreter& in, const Value& value) {
  if (const auto* iterator = value.As<Iterator>()) return *iterator;
  if (ItemsOf(value)) return IterateItems(in, value);
  if (const Entries* const entries = EntriesOf(value))
    return IterateItems(in, Tuple{entries->keys});
  if (const auto* text = value.As<Str>()) return IterateItems(in, Tuple{Characters(text->text)});
  if (value.As<Generator>()) return IterateItems(in, Tuple{Drain(in, value)});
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
  if (value.As<Opaque>()) return IterateSequence(in, value);
  throw Error("type", Describe(value), " has no items to go through");
}

void ForEach(Interpreter& in, const Value& iterable, absl::FunctionRef<void(const Value&)> visit) {
  if (const auto* generator = iterable.As<Generator>()) return generator->for_each(visit);
  const Iterator items = Iterate(in, iterable);
  const auto body = [&] {
    in.Charge(1);
    visit(items.next());
    return Flow::Of(Exit::kNext);
  };
  in.control().Repeat({items.has_next, body, items.length, items.must_unroll});
}

Value Fold(Interpreter& in, const Value& iterable, const Value& initial,
           absl::FunctionRef<Value(const Value& total, const Value& item)> step) {
  const CellPtr total = in.store().NewCell(initial.defined() ? initial : Unset{});
  const CellPtr started = in.store().NewCell(Tensor::Bool(initial.defined()));
  const auto has_started = [&] { return *started->value().As<Tensor>(); };
  ForEach(in, iterable, [&](const Value& item) {
    const Value before = Usable(total->value(), "the running total");
    in.store().Write(total,
                     in.control().Choose(
                         has_started(), [&] { return step(before, item); }, [&] { return item; }));
    in.store().Write(started, Tensor::Bool(true));
  });
  if (total->value().As<Unset>())
    throw Error("call", "there are no items, and no value to start from");
  in.Check(has_started(), [] { return Text("there are no items, and no value to start from"); });
  return Usable(total->value(), "the running total");
}

Values Drain(Interpreter& in, const Value& iterable) {
  if (const Values* const items = ItemsOf(iterable)) {
    in.Charge(std::ssize(*items) / 8);
    return *items;
  }
  const Value list = in.store().NewList({});
  const CellPtr& contents = list.As<List>()->cell;
  const auto require_known = [&] {
    if (contents->value().As<Unusable>()) throw UnknownLength();
  };
  ForEach(in, iterable, [&](const Value& item) {
    require_known();
    in.store().Edit(*list.As<List>()).push_back(item);
  });
  require_known();
  return *ItemsOf(list);
}

}  // namespace tributary::frontend
