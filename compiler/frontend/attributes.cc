#include "compiler/frontend/attributes.h"

#include "base/spelling.h"
#include "compiler/frontend/interpreter.h"
#include "compiler/frontend/items.h"
#include "compiler/frontend/methods.h"
#include "compiler/frontend/op_call.h"
#include "compiler/frontend/placed.h"
#include "tensor/functions.h"

namespace tributary::frontend {
namespace {

// `x.at`, whose subscript has the methods `set` and `add`.
Value Updater(const Tensor& x) {
  const auto subscript = [x](Interpreter&, const Values& index) {
    Namespace methods;
    for (const bool add : {false, true}) {
      methods.Define(add ? "add(values)" : "set(values)",
                     [x, add, indices = ToIndices(Tuple{index})](Interpreter&, const Values& a) {
                       return UpdateAt(x, indices, ToArray(a[0], "the values", x.dtype()), add);
                     });
    }
    return std::move(methods).AsModule("x.at[...]");
  };
  return Builtin{.signature = {"x.at"}, .subscript = subscript};
}

Value ArrayAttribute(const Tensor& x, const std::string& name) {
  if (name == "shape") {
    const Shape shape = ShapeOf(x);
    return Tuple{Values(shape.begin(), shape.end())};
  }
  if (name == "ndim") return Tensor(x.rank());
  if (name == "size") return ElementCount(ShapeOf(x));
  if (name == "dtype") return Annotation{ir::Type::Scalar(x.dtype())};
  if (name == "T") return Transpose(x, std::nullopt);
  if (name == "mT") return SwapAxes(x, -1, -2);
  return name == "at" ? Updater(x) : Value();
}

Value FieldNames(const RecordClass& record) {
  Values names;
  for (const Signature::Parameter& field : record.signature.parameters)
    names.emplace_back(Str{field.name});
  return Tuple{std::move(names)};
}

Value ClassAttribute(const RecordClass& record, const std::string& name) {
  if (name == "_fields") return FieldNames(record);
  const CellPtr* const member = record.members->Find(name);
  return member ? (*member)->value() : Value();
}

const RecordClass* ClassOf(const Value& object) {
  return object.As<Tuple>() ? object.As<Tuple>()->record_class.As<RecordClass>() : nullptr;
}

Value OwnAttribute(Interpreter& in, const Value& object, const std::string& name) {
  if (const auto* module = object.As<Module>()) return module->find(name);
  if (const auto* array = object.As<Tensor>()) return ArrayAttribute(*array, name);
  if (const auto* record = object.As<RecordClass>()) return ClassAttribute(*record, name);
  if (AsPlaced(object)) return FindAttribute(in, Unzip(in, object), name);
  const RecordClass* const record = ClassOf(object);
  if (record == nullptr) return {};
  for (size_t i = 0; i < record->signature.parameters.size(); ++i) {
    if (record->signature.parameters[i].name == name) return (*ItemsOf(object))[i];
  }
  Value member = ClassAttribute(*record, name);
  if (!member.As<Function>()) return member;
  return Partial{member, {object}};
}

}  // namespace

Value FindAttribute(Interpreter& in, const Value& object, const std::string& name) {
  if (Value own = OwnAttribute(in, object, name); own.defined()) return own;
  const Namespace* const methods = MethodsOf(object);
  const Value method = methods ? methods->Find(name) : Value();
  if (!method.defined()) return {};
  return Partial{method, {object}};
}

Value GetAttribute(Interpreter& in, const Value& object, const std::string& name) {
  if (Value found = FindAttribute(in, object, name); found.defined()) return found;
  std::vector<std::string> names =
      MethodsOf(object) ? MethodsOf(object)->names() : std::vector<std::string>();
  if (const auto* module = object.As<Module>()) names = module->names();
  if (object.As<Tensor>())
    names.insert(names.end(), {"shape", "ndim", "size", "dtype", "T", "mT", "at"});
  if (const RecordClass* const record = ClassOf(object)) {
    for (const auto& [member, cell] : record->members->cells) names.push_back(member);
  }
  const bool is_key = EntriesOf(object) && EntriesOf(object)->Find(Str{name});
  throw Error("attribute", Describe(object), " has no attribute '", name, "'",
              DidYouMean(name, names))
      .Help(is_key ? "write [\"" + name + "\"]" : "");
}

}  // namespace tributary::frontend
