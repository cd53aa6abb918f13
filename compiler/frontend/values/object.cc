#include "compiler/frontend/values/object.h"

#include <cmath>

#include "base/error.h"
#include "base/flat_delete.h"
#include "compiler/frontend/values/store.h"
#include "tensor/storage/format.h"

namespace tributary::frontend {
namespace {

struct Nesting {
  int depth = 0;
  int64_t visited = 0;
};
constinit thread_local Nesting nesting;

}  // namespace

std::shared_ptr<ObjectData> Object::Own(ObjectData* object) {
  return {object, FlatDelete<ObjectData>()};
}

const Object* Entries::Find(const Object& key) const {
  const auto found = positions.find(KeyOf(key));
  return found == positions.end() ? nullptr : &values[found->second];
}

void Entries::Set(const Object& key, Object value) {
  const auto [position, is_new] = positions.try_emplace(KeyOf(key), keys.size());
  if (is_new) {
    keys.push_back(key);
    values.emplace_back();
  }
  values[position->second] = std::move(value);
}

const Entries& Entries::InOrder() const {
  if (has_order) return *this;
  throw Error("not-constant", "the order of this dict's keys depends on a run-time branch or loop")
      .Help("add the keys in one order on every path");
}

std::string Describe(const Object& value) {
  if (const auto* tensor = value.As<Tensor>()) {
    if (!tensor->weak()) return tensor->spec().ToString();
    return tensor->dtype() == DType::kBool ? "a bool"
           : IsFloating(tensor->dtype())   ? "a float"
                                           : "an int";
  }
  if (const auto* tuple = value.As<Tuple>()) {
    const auto* record = tuple->record_class.As<RecordClass>();
    return record ? record->signature.name : absl::StrCat("a tuple of ", tuple->items.size());
  }
  if (const auto* opaque = value.As<Opaque>()) return opaque->expr.type().ToString();
  if (const auto* module = value.As<Module>()) return module->name;
  if (const auto* annotation = value.As<Annotation>())
    return absl::StrCat("the type ", annotation->type);
  if (const auto* record = value.As<RecordClass>()) return "the class " + record->signature.name;
  if (GrownOf(value)) return "a list whose length is known only at run time";
  if (value.As<List>()) return absl::StrCat("a list of ", ItemsOf(value)->size());
  if (value.As<Dict>() || value.As<Entries>()) return "a dict";
  if (value.As<None>()) return "None";
  if (value.As<Ellipsis>()) return "'...'";
  if (value.As<Str>()) return "a string";
  if (value.As<View>()) return "a view of a dict";
  if (value.As<Descriptor>()) return "a method";
  if (value.As<Range>()) return "a range";
  if (value.As<SliceIndex>()) return "a slice";
  if (value.As<Batches>()) return "batches";
  if (value.As<Iterator>() || value.As<Generator>()) return "an iterator";
  if (value.As<Computation>()) return "a computation";
  if (value.As<Unusable>()) return "a value that a program cannot use";
  return value.As<ir::Placement>() ? "a placement" : "a function";
}

std::string KeyOf(const Object& key) {
  const NestingGuard guard;
  if (const auto* text = key.As<Str>()) return absl::StrCat(text->text.size(), "'", text->text);
  if (key.As<None>()) return "None";
  if (const auto* tuple = key.As<Tuple>()) {
    std::string joined = "(";
    for (const Object& item : tuple->items) absl::StrAppend(&joined, KeyOf(item), ",");
    return joined + ")";
  }
  const auto* number = key.As<Tensor>();
  if (number == nullptr || !number->is_dense() || number->rank() > 0 ||
      number->dtype() == DType::kString) {
    throw Error("not-constant",
                "a dict's key must be a string or a number that is known when the "
                "program is compiled, not ",
                Describe(key));
  }
  // 1, 1.0 and True are one key.
  const auto real = number->As<double>();
  const bool whole =
      !IsFloating(number->dtype()) || (real == std::trunc(real) && std::abs(real) < 0x1p63);
  return whole ? absl::StrCat(number->As<int64_t>()) : FloatRepr(real);
}

Tensor RequireTensor(const Object& value, std::string_view what) {
  if (const auto* tensor = value.As<Tensor>()) return *tensor;
  if (const auto* text = value.As<Str>()) return Tensor::Scalar(text->text);
  if (AsPlaced(value) && AsPlaced(value)->expr.type().is_at(ir::Placement::kParty)) {
    throw Error("placement", what, " cannot be ", Describe(value))
        .Help("make it a secret with tb.secret.share, or use it in plain with tb.federated_map");
  }
  if (AsPlaced(value)) {
    throw Error("placement", what, " cannot be ", Describe(value))
        .Help(
            "pass it as an argument of tb.federated_map, after tb.federated_broadcast if it is at "
            "the server and the clients need it");
  }
  throw Error("type", what, " must be a number or an array, not ", Describe(value));
}

int64_t RequireConstantInt(const Object& value, std::string_view what) {
  const auto* number = value.As<Tensor>();
  if (number == nullptr || number->rank() > 0 || !IsIntegerOrBool(number->dtype())) {
    throw Error("type", what, " must be an integer, not ", Describe(value));
  }
  if (!number->is_dense())
    throw Error("not-constant", what, " must be known when the program is compiled");
  return number->As<int64_t>();
}

const std::string& RequireStr(const Object& value, std::string_view what) {
  if (const auto* text = value.As<Str>()) return text->text;
  throw Error("type", what, " must be a constant string, not ", Describe(value));
}

const Objects* ItemsOf(const Object& value) {
  const auto* list = value.As<List>();
  if (list != nullptr) Usable(list->cell->value(), "this list");
  const auto* tuple = (list ? list->cell->value() : value).As<Tuple>();
  return tuple ? &tuple->items : nullptr;
}

const Grown* GrownOf(const Object& value) {
  const auto* list = value.As<List>();
  return list != nullptr ? list->cell->value().As<Grown>() : nullptr;
}

Objects OneOrMany(const Object& value) { return ItemsOf(value) ? *ItemsOf(value) : Objects{value}; }

const RecordClass* ClassOf(const Object& value) {
  return value.As<Tuple>() ? value.As<Tuple>()->record_class.As<RecordClass>() : nullptr;
}

const Entries* EntriesOf(const Object& value) {
  const auto* dict = value.As<Dict>();
  if (dict == nullptr) return nullptr;
  Usable(dict->cell->value(), "this dict");
  return dict->cell->value().As<Entries>();
}

const Opaque* AsPlaced(const Object& value) {
  const auto* opaque = value.As<Opaque>();
  return opaque && opaque->expr.type().is_placed() ? opaque : nullptr;
}

NestingGuard::NestingGuard() {
  if (nesting.depth == 0) nesting.visited = 0;
  if (nesting.depth >= 4 * ir::kMaxTypeDepth || ++nesting.visited > 16 * ir::kMaxTypeSize) {
    throw Error("limit", "this value contains itself, nests too deeply or has too many parts");
  }
  ++nesting.depth;
}

NestingGuard::~NestingGuard() { --nesting.depth; }

}  // namespace tributary::frontend
