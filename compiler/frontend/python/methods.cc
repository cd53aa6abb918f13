#include "compiler/frontend/python/methods.h"

#include <algorithm>

#include "base/spelling.h"
#include "compiler/frontend/calls/op_call.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/python/items.h"
#include "compiler/frontend/python/iteration.h"
#include "compiler/frontend/python/operators.h"
#include "compiler/frontend/python/string_methods.h"
#include "compiler/frontend/values/grown.h"
#include "compiler/frontend/values/text.h"
#include "tensor/core_functions.h"
#include "tensor/ops/op_table.h"

namespace tributary::frontend {
namespace {

Objects& Edit(Interpreter& in, const Object& list) { return in.store().Edit(*list.As<List>()); }

// The position of the first item that is `a[1]`.
Object IndexOf(Interpreter& in, const Objects& a) {
  const Objects items = Drain(in, a[0]);
  Tensor index = -1;
  for (int64_t i = std::ssize(items); i-- > 0;)
    index = Where(Truth(in, Compare(in, "==", items[i], a[1])), i, index);
  in.Check(index >= 0,
           [&] { return JoinText({ToText(a[1], true), Text(" is not among the items")}); });
  return index;
}

Namespace TupleMethods() {
  Namespace methods;
  methods.Define("index(self, item, /)", IndexOf);
  methods.Define("count(self, item, /)", [](Interpreter& in, const Objects& a) {
    return Fold(in, a[0], Tensor(0), [&](const Object& count, const Object& item) {
      return ApplyBinary(in, "+", count, Truth(in, Compare(in, "==", item, a[1])));
    });
  });
  return methods;
}

Namespace ListMethods() {
  Namespace methods = TupleMethods();
  methods.Define("remove(self, item, /)", [](Interpreter& in, const Objects& a) {
    const auto at = static_cast<int64_t>(Position(IndexOf(in, a), ItemsOf(a[0])->size()));
    Objects& items = Edit(in, a[0]);
    items.erase(items.begin() + at);
    return None{};
  });
  methods.Define("clear(self, /)", [](Interpreter& in, const Objects& a) {
    Edit(in, a[0]).clear();
    return None{};
  });
  methods.Define("sort(self, /, *, key=None, reverse=False)",
                 [](Interpreter& in, const Objects& a) {
                   Objects sorted = Sorted(in, a[0], a[1], IsKnownTrue(in, a[2], "reverse"));
                   Edit(in, a[0]) = std::move(sorted);
                   return None{};
                 });
  methods.Define("append(self, item, /)", [](Interpreter& in, const Objects& a) {
    Append(in, *a[0].As<List>(), a[1]);
    return None{};
  });
  methods.Define("extend(self, items, /)", [](Interpreter& in, const Objects& a) {
    ApplyInPlace(in, "+", a[0], a[1]);
    return None{};
  });
  methods.Define("insert(self, index, item, /)", [](Interpreter& in, const Objects& a) {
    const int64_t at = RequireConstantInt(a[1], "the index");
    Objects& items = Edit(in, a[0]);
    const int64_t size = std::ssize(items);
    in.Charge(size / 8);
    items.insert(items.begin() + std::clamp<int64_t>(at < 0 ? at + size : at, 0, size), a[2]);
    return None{};
  });
  methods.Define("pop(self, index=-1, /)", [](Interpreter& in, const Objects& a) {
    const auto at =
        static_cast<int64_t>(Position(a[1].defined() ? a[1] : Tensor(-1), ItemsOf(a[0])->size()));
    Objects& items = Edit(in, a[0]);
    in.Charge((std::ssize(items) - at) / 8);
    Object item = items[at];
    items.erase(items.begin() + at);
    return item;
  });
  methods.Define("reverse(self, /)", [](Interpreter& in, const Objects& a) {
    in.Charge(std::ssize(*ItemsOf(a[0])) / 8);
    std::ranges::reverse(Edit(in, a[0]));
    return None{};
  });
  methods.Define("copy(self, /)",
                 [](Interpreter& in, const Objects& a) { return Collect(in, a[0]); });
  return methods;
}

Object Copy(Interpreter& in, const Objects& sources) {
  Entries entries;
  for (const Object& source : sources) {
    if (source.defined()) Update(in, entries, source);
  }
  return in.store().NewDict(std::move(entries));
}

Object PopKey(Interpreter& in, const Objects& a) {
  const Entries before = *EntriesOf(a[0]);
  if (a[2].defined() && before.Find(a[1]) == nullptr) return a[2];
  Object item = GetItem(in, a[0], a[1]);
  in.Charge(std::ssize(before.keys));
  Entries& after = in.store().Edit(*a[0].As<Dict>()) = {.has_order = before.has_order};
  for (size_t i = 0; i < before.keys.size(); ++i) {
    if (&before.values[i] != before.Find(a[1])) after.Set(before.keys[i], before.values[i]);
  }
  return item;
}

Namespace DictMethods() {
  Namespace methods;
  for (const auto& [name, part] : {std::pair{"keys", View::Part::kKeys},
                                   {"values", View::Part::kValues},
                                   {"items", View::Part::kItems}}) {
    methods.Define(absl::StrCat(name, "(self, /)"),
                   [part](Interpreter&, const Objects& a) { return View{a[0], part}; });
  }
  methods.Define("get(self, key, default=None, /)", [](Interpreter& in, const Objects& a) {
    return LookUp(in, *EntriesOf(a[0]), a[1], [&] { return a[2].defined() ? a[2] : None{}; });
  });
  methods.Define("clear(self, /)", [](Interpreter& in, const Objects& a) {
    in.store().Edit(*a[0].As<Dict>()) = {};
    return None{};
  });
  methods.Define("setdefault(self, key, default=None, /)", [](Interpreter& in, const Objects& a) {
    if (!EntriesOf(a[0])->Find(a[1])) SetItem(in, a[0], a[1], a[2].defined() ? a[2] : None{});
    return GetItem(in, a[0], a[1]);
  });
  methods.Define("update(self, other=None, /, **named)", [](Interpreter& in, const Objects& a) {
    ApplyInPlace(in, "|", a[0], Copy(in, {a[1], a[2]}));
    return None{};
  });
  methods.Define("pop(self, key, default=..., /)", PopKey);
  methods.Define("copy(self, /)", Copy);
  return methods;
}

Object Replace(Interpreter& /*in*/, const Objects& a) {
  Tuple changed = *a[0].As<Tuple>();
  const Signature& signature = changed.record_class.As<RecordClass>()->signature;
  std::vector<std::string> fields;
  fields.reserve(signature.parameters.size());
  for (const Signature::Parameter& field : signature.parameters) fields.push_back(field.name);
  const Entries& changes = *EntriesOf(a[1]);
  for (size_t i = 0; i < changes.keys.size(); ++i) {
    const std::string& name = changes.keys[i].As<Str>()->text;
    const auto field = std::ranges::find(fields, name);
    if (field == fields.end())
      throw Error("call", signature.name, " has no field '", name, "'", DidYouMean(name, fields));
    changed.items[field - fields.begin()] = changes.values[i];
  }
  return changed;
}

Namespace RecordMethods() {
  Namespace methods = TupleMethods();
  methods.Define("_replace(self, /, **changes)", Replace);
  methods.Define("_asdict(self, /)", [](Interpreter& in, const Objects& a) {
    const Tuple& record = *a[0].As<Tuple>();
    Entries entries;
    for (size_t i = 0; i < record.items.size(); ++i) {
      entries.Set(Str{record.record_class.As<RecordClass>()->signature.parameters[i].name},
                  record.items[i]);
    }
    return in.store().NewDict(std::move(entries));
  });
  return methods;
}

// `x.reshape(2, 3)` and `x.reshape((2, 3))` are the same.
Native TakingIntegers(std::string_view op) {
  return [op](Interpreter& in, const Objects& a) {
    const Objects& given = *ItemsOf(a[1]);
    const Object integers = given.size() == 1                  ? given[0]
                            : given.empty() && op != "reshape" ? None{}
                                                               : a[1];
    return CallOp(in, *OpTable::Get().Find(op), {{a[0], integers}});
  };
}

Object Item(Interpreter& in, const Objects& a) {
  const DType dtype = RequireTensor(a[0], "an element").dtype();
  const DType python = IsFloating(dtype)  ? DType::kFloat64
                       : IsInteger(dtype) ? DType::kInt64
                                          : dtype;
  return Convert(in, a[0], {.dtype = python, .weak = true});
}

Object ToList(Interpreter& in, const Objects& a) {
  if (RequireTensor(a[0], "an element").rank() == 0) return Item(in, a);
  Objects rows = Drain(in, a[0]);
  for (Object& row : rows) row = ToList(in, {row});
  return in.store().NewList(std::move(rows));
}

Namespace ArrayMethods() {
  Namespace methods;
  for (const char* const name :
       {"abs",    "all",      "any",    "argmax",    "argmin",       "argsort", "astype",
        "clip",   "clamp",    "cumsum", "exp",       "flatten",      "log",     "max",
        "mean",   "min",      "prod",   "round",     "sqrt",         "squeeze", "std",
        "sum",    "swapaxes", "take",   "unsqueeze", "var",          "cumprod", "diagonal",
        "dot",    "nonzero",  "ravel",  "repeat",    "searchsorted", "sigmoid", "softmax",
        "square", "tanh",     "trace",  "norm",      "pow",          "sign"}) {
    methods.Add(name, OpFunction{OpTable::Get().Find(name)});
  }
  methods.Define("reshape(self, *shape)", TakingIntegers("reshape"));
  methods.Define("transpose(self, *axes)", TakingIntegers("permute_dims"));
  methods.Define("permute(self, *axes)", TakingIntegers("permute_dims"));
  methods.Define("view(self, *shape)", TakingIntegers("reshape"));
  methods.Define("copy(self, /)", [](Interpreter&, const Objects& a) { return a[0]; });
  methods.Add("detach", OpFunction{OpTable::Get().Find("stop_gradient")});
  methods.Define("tolist(self, /)", ToList);
  methods.Define("item(self, /)", Item);
  return methods;
}

template <Namespace (*kMake)()>
const Namespace* Once() {
  static const Namespace* const methods = new Namespace(kMake());
  return methods;
}

}  // namespace

const Namespace* MethodsOf(const Object& object) {
  if (object.As<Tensor>()) return Once<ArrayMethods>();
  if (object.As<List>()) return Once<ListMethods>();
  if (object.As<Dict>()) return Once<DictMethods>();
  if (object.As<Str>()) return Once<StringMethods>();
  const auto* tuple = object.As<Tuple>();
  if (tuple == nullptr) return nullptr;
  return tuple->record_class.defined() ? Once<RecordMethods>() : Once<TupleMethods>();
}

}  // namespace tributary::frontend
