#include "compiler/frontend/methods.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "base/spelling.h"
#include "compiler/frontend/interpreter.h"
#include "compiler/frontend/items.h"
#include "compiler/frontend/iteration.h"
#include "compiler/frontend/op_call.h"
#include "compiler/frontend/operators.h"
#include "compiler/frontend/text.h"
#include "tensor/functions.h"
#include "tensor/op_table.h"

namespace tributary::frontend {
namespace {

Values& Edit(Interpreter& in, const Value& list) { return in.store().Edit(*list.As<List>()); }

Namespace ListMethods() {
  Namespace methods;
  methods.Define("append(self, item, /)", [](Interpreter& in, const Values& a) {
    Edit(in, a[0]).push_back(a[1]);
    return None{};
  });
  methods.Define("extend(self, items, /)", [](Interpreter& in, const Values& a) {
    ApplyInPlace(in, "+", a[0], a[1]);
    return None{};
  });
  methods.Define("insert(self, index, item, /)", [](Interpreter& in, const Values& a) {
    const int64_t at = RequireConstantInt(a[1], "the index");
    Values& items = Edit(in, a[0]);
    const int64_t size = std::ssize(items);
    in.Charge(size / 8);
    items.insert(items.begin() + std::clamp<int64_t>(at < 0 ? at + size : at, 0, size), a[2]);
    return None{};
  });
  methods.Define("pop(self, index=-1, /)", [](Interpreter& in, const Values& a) {
    const auto at =
        static_cast<int64_t>(Position(a[1].defined() ? a[1] : Tensor(-1), ItemsOf(a[0])->size()));
    Values& items = Edit(in, a[0]);
    in.Charge((std::ssize(items) - at) / 8);
    Value item = items[at];
    items.erase(items.begin() + at);
    return item;
  });
  methods.Define("reverse(self, /)", [](Interpreter& in, const Values& a) {
    in.Charge(std::ssize(*ItemsOf(a[0])) / 8);
    std::ranges::reverse(Edit(in, a[0]));
    return None{};
  });
  methods.Define("copy(self, /)", [](Interpreter& in, const Values& a) {
    return in.store().NewList(Drain(in, a[0]));
  });
  return methods;
}

Value Copy(Interpreter& in, const Values& sources) {
  Entries entries;
  for (const Value& source : sources) {
    if (source.defined()) Update(in, entries, source);
  }
  return in.store().NewDict(std::move(entries));
}

Value PopKey(Interpreter& in, const Values& a) {
  const Entries before = *EntriesOf(a[0]);
  if (a[2].defined() && before.Find(a[1]) == nullptr) return a[2];
  Value item = GetItem(in, a[0], a[1]);
  in.Charge(std::ssize(before.keys));
  Entries& after = in.store().Edit(*a[0].As<Dict>()) = {};
  for (size_t i = 0; i < before.keys.size(); ++i) {
    if (&before.values[i] != before.Find(a[1])) after.Set(before.keys[i], before.values[i]);
  }
  return item;
}

Namespace DictMethods() {
  Namespace methods;
  methods.Define("keys(self, /)",
                 [](Interpreter& in, const Values& a) { return Tuple{Drain(in, a[0])}; });
  methods.Define("values(self, /)", [](Interpreter& in, const Values& a) {
    return Tuple{Drain(in, Tuple{EntriesOf(a[0])->values})};
  });
  methods.Define("items(self, /)", [](Interpreter& in, const Values& a) {
    const Entries& entries = *EntriesOf(a[0]);
    in.Charge(std::ssize(entries.keys));
    Values pairs;
    for (size_t i = 0; i < entries.keys.size(); ++i)
      pairs.emplace_back(Tuple{{entries.keys[i], entries.values[i]}});
    return Tuple{std::move(pairs)};
  });
  methods.Define("get(self, key, default=None, /)", [](Interpreter&, const Values& a) {
    const Value* const found = EntriesOf(a[0])->Find(a[1]);
    return found ? *found : a[2].defined() ? a[2] : None{};
  });
  methods.Define("setdefault(self, key, default=None, /)", [](Interpreter& in, const Values& a) {
    if (!EntriesOf(a[0])->Find(a[1])) SetItem(in, a[0], a[1], a[2].defined() ? a[2] : None{});
    return GetItem(in, a[0], a[1]);
  });
  methods.Define("update(self, other=None, /, **named)", [](Interpreter& in, const Values& a) {
    ApplyInPlace(in, "|", a[0], Copy(in, {a[1], a[2]}));
    return None{};
  });
  methods.Define("pop(self, key, default=..., /)", PopKey);
  methods.Define("copy(self, /)", Copy);
  return methods;
}

Namespace StrMethods() {
  Namespace methods;
  methods.Define("join(self, items, /)", [](Interpreter& in, const Values& a) {
    Tensors parts;
    for (const Value& item : Drain(in, a[1])) {
      if (!IsText(item)) RequireStr(item, "what is joined");
      if (!parts.empty()) parts.push_back(ToText(a[0], false));
      parts.push_back(ToText(item, false));
    }
    return Concatenate(in, parts);
  });
  methods.Define("startswith(self, prefix, /)", [](Interpreter&, const Values& a) {
    return Tensor::Bool(a[0].As<Str>()->text.starts_with(RequireStr(a[1], "the prefix")));
  });
  methods.Define("endswith(self, suffix, /)", [](Interpreter&, const Values& a) {
    return Tensor::Bool(a[0].As<Str>()->text.ends_with(RequireStr(a[1], "the suffix")));
  });
  methods.Define("split(self, sep=None)", [](Interpreter& in, const Values& a) {
    const std::string& text = a[0].As<Str>()->text;
    if (!IsAbsent(a[1]) && RequireStr(a[1], "the separator").empty())
      throw Error("call", "the separator is empty");
    in.Charge(std::ssize(text));
    Values parts;
    const auto add_all = [&parts](const auto& pieces) {
      for (const std::string_view piece : pieces) parts.emplace_back(Str{std::string(piece)});
    };
    IsAbsent(a[1]) ? add_all(absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty()))
                   : add_all(absl::StrSplit(text, a[1].As<Str>()->text));
    return in.store().NewList(std::move(parts));
  });
  return methods;
}

Value Replace(Interpreter& /*in*/, const Values& a) {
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
  Namespace methods;
  methods.Define("_replace(self, /, **changes)", Replace);
  methods.Define("_asdict(self, /)", [](Interpreter& in, const Values& a) {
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
  return [op](Interpreter& in, const Values& a) {
    const Values& given = *ItemsOf(a[1]);
    const Value integers = given.size() == 1                  ? given[0]
                           : given.empty() && op != "reshape" ? None{}
                                                              : a[1];
    return CallOp(in, *OpTable::Get().Find(op), {{a[0], integers}});
  };
}

Namespace ArrayMethods() {
  Namespace methods;
  for (const char* const name :
       {"abs",  "all",      "any",    "argmax",    "argmin",  "argsort", "astype",
        "clip", "clamp",    "cumsum", "exp",       "flatten", "log",     "max",
        "mean", "min",      "prod",   "round",     "sqrt",    "squeeze", "std",
        "sum",  "swapaxes", "take",   "unsqueeze", "var"}) {
    methods.Add(name, OpFunction{OpTable::Get().Find(name)});
  }
  methods.Define("reshape(self, *shape)", TakingIntegers("reshape"));
  methods.Define("transpose(self, *axes)", TakingIntegers("permute_dims"));
  methods.Define("permute(self, *axes)", TakingIntegers("permute_dims"));
  methods.Define("item(self, /)", [](Interpreter& in, const Values& a) {
    const DType dtype = a[0].As<Tensor>()->dtype();
    const DType python = IsFloating(dtype)  ? DType::kFloat64
                         : IsInteger(dtype) ? DType::kInt64
                                            : dtype;
    return Convert(in, a[0], {.dtype = python, .weak = true});
  });
  return methods;
}

template <Namespace (*kMake)()>
const Namespace* Once() {
  static const Namespace* const methods = new Namespace(kMake());
  return methods;
}

}  // namespace

const Namespace* MethodsOf(const Value& object) {
  if (object.As<Tensor>()) return Once<ArrayMethods>();
  if (object.As<List>()) return Once<ListMethods>();
  if (object.As<Dict>()) return Once<DictMethods>();
  if (object.As<Str>()) return Once<StrMethods>();
  const auto* tuple = object.As<Tuple>();
  return tuple && tuple->record_class.defined() ? Once<RecordMethods>() : nullptr;
}

}  // namespace tributary::frontend
