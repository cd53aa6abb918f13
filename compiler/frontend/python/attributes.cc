#include "compiler/frontend/python/attributes.h"

#include "absl/strings/match.h"
#include "base/spelling.h"
#include "compiler/frontend/calls/op_call.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/python/items.h"
#include "compiler/frontend/python/iteration.h"
#include "compiler/frontend/python/left_out.h"
#include "compiler/frontend/python/methods.h"
#include "compiler/frontend/values/placed.h"
#include "compiler/frontend/values/text.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

// `x.at`, whose subscript has JAX's methods.
Object Updater(const Tensor& x) {
  const auto subscript = [x](Interpreter&, const Objects& index) {
    const std::vector<Index> indices = ToIndices(Tuple{index});
    Namespace methods;
    methods.Define("get()", [x, indices](Interpreter&, const Objects&) {
      return FromTensor(Subscript(x, indices));
    });
    for (const auto& [name, how] : {std::pair{"set", Combine::kSet},
                                    {"add", Combine::kAdd},
                                    {"subtract", Combine::kSubtract},
                                    {"multiply", Combine::kMultiply},
                                    {"min", Combine::kMin},
                                    {"max", Combine::kMax}}) {
      methods.Define(absl::StrCat(name, "(values)"),
                     [x, indices, how](Interpreter&, const Objects& a) {
                       return UpdateAt(x, indices, ToArray(a[0], "the values", x.dtype()), how);
                     });
    }
    return std::move(methods).AsModule("x.at[...]");
  };
  return Builtin{.signature = {"x.at"}, .subscript = subscript};
}

Object ArrayAttribute(const Tensor& x, const std::string& name) {
  if (name == "shape") {
    const Shape shape = ShapeOf(x);
    return Tuple{Objects(shape.begin(), shape.end())};
  }
  if (name == "ndim") return Tensor(x.rank());
  if (name == "size") return ElementCount(ShapeOf(x.spec().ragged_depth > 0 ? Flatten(x) : x));
  if (name == "dtype") return AsDType(x.dtype());
  if (name == "T") return PermuteDims(x, std::nullopt);
  if (name == "mT") return SwapAxes(x, -1, -2);
  return name == "at" ? Updater(x) : Object();
}

Object FieldNames(const RecordClass& record) {
  Objects names;
  for (const Signature::Parameter& field : record.signature.parameters)
    names.emplace_back(Str{field.name});
  return Tuple{std::move(names)};
}

Object FieldDefaults(Interpreter& in, const RecordClass& record) {
  Entries entries;
  for (size_t i = 0; i < record.defaults.size(); ++i) {
    if (record.defaults[i].defined())
      entries.Set(Str{record.signature.parameters[i].name}, record.defaults[i]);
  }
  return in.store().NewDict(std::move(entries));
}

// The name of a dataset's column matches in any letter case, as it does for a declared field.
std::optional<size_t> FindField(const RecordClass& record, const std::string& name) {
  const std::vector<Signature::Parameter>& fields = record.signature.parameters;
  auto found = std::ranges::find(fields, name, &Signature::Parameter::name);
  if (found == fields.end() && record.use) {
    found = std::ranges::find_if(
        fields, [&](const auto& field) { return absl::EqualsIgnoreCase(field.name, name); });
  }
  if (found == fields.end()) return std::nullopt;
  if (record.use) record.use->named.try_emplace(found - fields.begin(), name);
  return found - fields.begin();
}

// An attribute of the class `type`, through its `instance` if that is defined.
Object ClassAttribute(Interpreter& in, const Object& type, const Object& instance,
                      const std::string& name) {
  const RecordClass& record = *type.As<RecordClass>();
  if (name == "_fields") return FieldNames(record);
  if (name == "_field_defaults") return FieldDefaults(in, record);
  if (name == "_make") {
    return Builtin{Signature::Parse("_make(iterable)"), [type](Interpreter& in, const Objects& a) {
                     return in.Call(type, {Drain(in, a[0])});
                   }};
  }
  if (const std::optional<size_t> field = FindField(record, name))
    return instance.defined() ? (*ItemsOf(instance))[*field] : Object();
  const CellPtr* const cell = record.members->Find(name);
  const Object member = cell ? (*cell)->value() : Object();
  const auto* method = member.As<Descriptor>();
  if (method && method->kind == Descriptor::Kind::kStatic) return method->function;
  if (method && method->kind == Descriptor::Kind::kClass) return Partial{method->function, {type}};
  if (method && instance.defined()) return in.Call(method->function, {{instance}});
  if (member.As<Function>() && instance.defined()) return Partial{member, {instance}};
  return member;
}

Object OwnAttribute(Interpreter& in, const Object& object, const std::string& name) {
  if (const auto* module = object.As<Module>()) return module->find(name);
  if (const auto* array = object.As<Tensor>()) return ArrayAttribute(*array, name);
  if (object.As<RecordClass>()) return ClassAttribute(in, object, {}, name);
  if (const auto* builtin = object.As<Builtin>(); builtin && builtin->attributes)
    return builtin->attributes->Find(name);
  if (const auto* range = object.As<Range>();
      range && (name == "start" || name == "stop" || name == "step")) {
    return name == "start" ? range->start : name == "stop" ? range->stop : range->step;
  }
  if (const auto* partial = object.As<Partial>(); partial && name == "func")
    return partial->function;
  if (AsPlaced(object)) return FindAttribute(in, Unzip(in, object), name);
  return ClassOf(object) ? ClassAttribute(in, object.As<Tuple>()->record_class, object, name)
                         : Object();
}

}  // namespace

Object FindAttribute(Interpreter& in, const Object& object, const std::string& name) {
  if (Object own = OwnAttribute(in, object, name); own.defined()) return own;
  const Namespace* const methods = MethodsOf(object);
  const Object method = methods ? methods->Find(name) : Object();
  if (!method.defined()) return {};
  return Partial{method, {object}};
}

Object CallMethodOf(Interpreter& in, const Object& object) {
  return ClassOf(object) ? OwnAttribute(in, object, "__call__") : Object();
}

Object GetAttribute(Interpreter& in, const Object& object, const std::string& name) {
  if (const Object found = FindAttribute(in, object, name); found.defined())
    return found.As<Unusable>() ? Usable(found, "'" + name + "'") : found;
  std::vector<std::string> names =
      MethodsOf(object) ? MethodsOf(object)->names() : std::vector<std::string>();
  if (const auto* module = object.As<Module>()) names = module->names();
  if (const auto* builtin = object.As<Builtin>(); builtin && builtin->attributes)
    names = builtin->attributes->names();
  if (object.As<Tensor>())
    names.insert(names.end(), {"shape", "ndim", "size", "dtype", "T", "mT", "at"});
  if (const RecordClass* const record = ClassOf(object)) {
    for (const auto& [member, cell] : record->members->cells) names.push_back(member);
    for (const Signature::Parameter& field : record->signature.parameters)
      names.push_back(field.name);
  }
  if (const RecordClass* const record = ClassOf(object); record && record->use) {
    throw Error("attribute", "the dataset has no field '", name, "'", DidYouMean(name, names))
        .Help("its key 'fields' makes a field of one or more columns, as in x = \"p*\"");
  }
  const bool is_key = EntriesOf(object) && EntriesOf(object)->Find(Str{name});
  const std::string help = is_key ? "write [\"" + name + "\"]" : HelpForAttribute(object, name);
  throw Error("attribute", Describe(object), " has no attribute '", name, "'",
              help.empty() ? DidYouMean(name, names) : "")
      .Help(help);
}

}  // namespace tributary::frontend
