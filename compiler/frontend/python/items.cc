#include "compiler/frontend/python/items.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/spelling.h"
#include "compiler/frontend/calls/op_call.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/python/iteration.h"
#include "compiler/frontend/python/operators.h"
#include "compiler/frontend/values/grown.h"
#include "compiler/frontend/values/placed.h"
#include "compiler/frontend/values/text.h"
#include "compiler/frontend/values/tree_template.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

Objects SliceOf(const Objects& items, const SliceIndex& slice) {
  for (const std::optional<Tensor>& bound : {slice.start, slice.stop, slice.step}) {
    if (bound) RequireConstantInt(*bound, "a slice of a list or tuple");
  }
  std::vector<int64_t> all(items.size());
  std::iota(all.begin(), all.end(), 0);
  const Tensor kept = Subscript(Tensor::Of<int64_t>({std::ssize(all)}, all), {slice});
  Objects result;
  for (const int64_t i : kept.values<int64_t>()) result.push_back(items[i]);
  return result;
}

bool IsScalar(const Object& value) { return value.As<Tensor>() && value.As<Tensor>()->rank() == 0; }

// If this throws, an enclosing loop is unrolled, and the index may then be a constant. That is
// better if the loop is no longer than the list, or if choosing among the items could lose their
// shapes.
Tensor RunTimePosition(Interpreter& in, const Objects& items, const Tensor& index) {
  const bool are_scalars = std::ranges::all_of(items, IsScalar);
  if (in.control().CanUnroll(are_scalars ? std::min(std::ssize(items), kMaxUnrolled)
                                         : kMaxUnrolled)) {
    RequireConstantInt(index, "the index of a list or tuple");
  }
  in.Charge(std::ssize(items));
  return CheckIndex(AsIndex(index), std::ssize(items), true);
}

// An item of `items[begin, end)` by a run-time index, as a search among branches.
Object ChooseItem(Interpreter& in, const Objects& items, const Tensor& index, int64_t begin,
                  int64_t end) {
  if (end - begin == 1) return items[begin];
  const int64_t middle = (begin + end) / 2;
  return in.control().Choose(
      index < middle, [&] { return ChooseItem(in, items, index, begin, middle); },
      [&] { return ChooseItem(in, items, index, middle, end); });
}

Object ItemOfSeries(Interpreter& in, const Object& series, const Object& index) {
  const Objects& items = *ItemsOf(series);
  if (const auto* slice = index.As<SliceIndex>()) {
    in.Charge(std::ssize(items) / 8);
    Objects kept = SliceOf(items, *slice);
    return series.As<List>() ? in.store().NewList(std::move(kept)) : Tuple{std::move(kept)};
  }
  const auto* number = index.As<Tensor>();
  if (number == nullptr || items.empty()) return items[Position(index, items.size())];
  if (number->is_dense()) {
    try {
      return items[Position(index, items.size())];
    } catch (const Error& error) {
      if (error.code() != "index" || !in.control().is_conditional()) throw;
    }
    // The check fails if a run gets here, so it does not matter which item is returned.
    CheckIndex(AsIndex(*number), std::ssize(items), true);
    return items.back();
  }
  return ChooseItem(in, items, RunTimePosition(in, items, *number), 0, std::ssize(items));
}

// Returns `items` with `value` at an index that is known only at run time.
Objects WithItem(Interpreter& in, Objects items, const Tensor& index, const Object& value) {
  const Tensor at = RunTimePosition(in, items, index);
  for (int64_t i = 0; i < std::ssize(items); ++i) {
    items[i] = in.control().Choose(Equal(at, i), [&] { return value; }, [&] { return items[i]; });
  }
  return items;
}

bool IsRunTimeScalar(const Object& value) { return IsTraced(value) && IsScalar(value); }

// Returns a negative position if the key is absent.
Tensor PositionOfKey(Interpreter& in, const Entries& entries, const Object& key) {
  Tensor index = -1;
  for (int64_t i = 0; i < std::ssize(entries.keys); ++i) {
    index = Where(Truth(in, Compare(in, "==", entries.keys[i], key)), i, index);
  }
  return index;
}

Object ItemOfDict(Interpreter& in, const Entries& entries, const Object& key) {
  if (IsTraced(key) && !entries.keys.empty()) {
    return LookUp(in, entries, key, [&] {
      in.Check(Tensor::Bool(false),
               [&] { return JoinText({Text("the dict has no key "), ToText(key, true)}); });
      return entries.values[0];
    });
  }
  if (const Object* const found = entries.Find(key)) return *found;
  std::vector<std::string> names;
  for (const Object& known : entries.keys) {
    if (known.As<Str>()) names.push_back(known.As<Str>()->text);
  }
  throw Error("key", "the dict has no key ", *ToText(key, true).data<std::string>(),
              key.As<Str>() ? DidYouMean(key.As<Str>()->text, names) : "");
}

// `float32[None, 3]`
Object WithDims(const ir::Type& scalar, const Object& index) {
  if (!scalar.is_tensor() || !scalar.spec().is_scalar())
    throw Error("type", scalar, " takes no dimensions");
  Dims dims;
  for (const Object& dim : index.As<Tuple>() ? *ItemsOf(index) : Objects{index}) {
    dims.push_back(dim.As<None>() ? kUnknown : RequireConstantInt(dim, "a dimension"));
    if (dims.back() < 0 && !dim.As<None>()) {
      throw Error("shape", "a dimension cannot be ", dims.back())
          .Help("write None for one that varies");
    }
  }
  return Annotation{ir::Type::Tensor(scalar.spec().With(dims))};
}

}  // namespace

size_t Position(const Object& index, size_t size) {
  const int64_t at = RequireConstantInt(index, "the index of a list or tuple");
  const auto count = static_cast<int64_t>(size);
  if (at < -count || at >= count)
    throw Error("index", "index ", at, " is out of range for ", Count(count, "item"));
  return at < 0 ? at + count : at;
}

Object LookUp(Interpreter& in, const Entries& entries, const Object& key,
              absl::FunctionRef<Object()> missing) {
  if (IsRunTimeScalar(key)) {
    const Tensor index = PositionOfKey(in, entries, key);
    return in.control().Choose(index < 0, missing,
                               [&] { return ItemOfSeries(in, Tuple{entries.values}, index); });
  }
  const Object* const found = entries.Find(key);
  return found ? *found : missing();
}

SliceIndex MakeSlice(const std::array<Object, 3>& bounds) {
  const auto bound = [&bounds](int i) {
    return IsAbsent(bounds[i])
               ? std::nullopt
               : std::optional(AsIndex(RequireTensor(bounds[i], "a slice's bound")));
  };
  return {bound(0), bound(1), bound(2)};
}

std::vector<Index> ToIndices(const Object& index) {
  std::vector<Index> indices;
  for (const Object& part : index.As<Tuple>() ? *ItemsOf(index) : Objects{index}) {
    if (const auto* slice = part.As<SliceIndex>()) {
      indices.emplace_back(*slice);
    } else if (part.As<None>()) {
      indices.emplace_back(NewAxis{});
    } else if (part.As<Ellipsis>()) {
      indices.emplace_back(Ellipsis{});
    } else {
      indices.emplace_back(ToArray(part, "an index"));
    }
  }
  return indices;
}

Object GetItem(Interpreter& in, const Object& object, const Object& index) {
  if (const auto* array = object.As<Tensor>()) {
    const Tensor part = Subscript(*array, ToIndices(index));
    if (part.rank() > array->rank()) in.row_alignment().NoteNewAxis(*array, part);
    return FromTensor(part);
  }
  if (const auto* key = index.As<Str>(); key != nullptr && ClassOf(object) != nullptr) {
    throw Error("type", "the fields of a NamedTuple, such as a dataset's rows, are attributes")
        .Help(absl::StrCat("write .", key->text, ", or use getattr for a name with spaces"));
  }
  in.NoteWholeUse(object);
  if (GrownOf(object) && IsScalar(index))
    return ItemAt(in, Grown(*GrownOf(object)), *index.As<Tensor>());
  if (ItemsOf(object)) return ItemOfSeries(in, object, index);
  if (const Entries* const entries = EntriesOf(object)) return ItemOfDict(in, *entries, index);
  if (const auto* annotation = object.As<Annotation>()) return WithDims(annotation->type, index);
  if (const auto* builtin = object.As<Builtin>(); builtin && builtin->subscript) {
    return builtin->subscript(in, index.As<Tuple>() ? *ItemsOf(index) : Objects{index});
  }
  if (const auto* text = object.As<Str>()) {
    const Object part = ItemOfSeries(in, Tuple{Characters(text->text)}, index);
    Tensors characters;
    for (const Object& character : part.As<Tuple>() ? *ItemsOf(part) : Objects{part}) {
      characters.push_back(ToText(character, false));
    }
    return Concatenate(in, characters);
  }
  if (const auto* range = object.As<Range>()) {
    if (index.As<SliceIndex>())
      throw Error("unsupported", "a range cannot be sliced")
          .Help("give range its start, stop and step, or use reversed");
    const Tensor at =
        CheckIndex(AsIndex(RequireTensor(index, "an index")), FindLength(in, object), true);
    return range->start + at * range->step;
  }
  if (AsPlaced(object)) return GetItem(in, Unzip(in, object), index);
  throw Error("type", Describe(object), " cannot be indexed");
}

void SetItem(Interpreter& in, const Object& object, const Object& index, const Object& value) {
  if (const auto* list = object.As<List>()) {
    if (index.As<SliceIndex>())
      throw Error("unsupported", "a slice of a list cannot be assigned")
          .Help("join the parts with +");
    if (IsRunTimeScalar(index)) {
      Objects changed = WithItem(in, *ItemsOf(object), *index.As<Tensor>(), value);
      in.store().Edit(*list) = std::move(changed);
    } else {
      const size_t at = Position(index, ItemsOf(object)->size());
      in.store().Edit(*list)[at] = value;
    }
  } else if (const auto* dict = object.As<Dict>()) {
    // An enclosing loop that is unrolled may make the key a constant, which can be added.
    if (IsRunTimeScalar(index) && !EntriesOf(object)->keys.empty() &&
        !in.control().CanUnroll(kMaxUnrolled)) {
      const Tensor at = PositionOfKey(in, *EntriesOf(object), index);
      in.Check(at >= 0, [&] {
        return JoinText(
            {Text("a key that only a run knows cannot be added to a dict: "), ToText(index, true)});
      });
      Objects changed = WithItem(in, EntriesOf(object)->values, at, value);
      in.store().Edit(*dict).values = std::move(changed);
    } else {
      in.store().Edit(*dict).Set(index, value);
    }
  } else {
    throw Error("mutation", Describe(object), " cannot be changed")
        .Help(object.As<Tensor>() ? "arrays are immutable: write x = x.at[i].set(value)" : "");
  }
}

void Update(Interpreter& in, Entries& entries, const Object& source) {
  if (AsPlaced(source)) return Update(in, entries, Unzip(in, source));
  if (const Entries* const others = EntriesOf(source)) {
    in.Charge(std::ssize(others->keys));
    entries.has_order &= others->has_order;
    for (size_t i = 0; i < others->keys.size(); ++i)
      entries.Set(others->keys[i], others->values[i]);
    return;
  }
  for (const Object& item : Drain(in, source)) {
    const Objects pair = Drain(in, item);
    if (pair.size() != 2) throw Error("type", "a dict is made of pairs, not of ", Describe(item));
    entries.Set(pair[0], pair[1]);
  }
}

}  // namespace tributary::frontend
