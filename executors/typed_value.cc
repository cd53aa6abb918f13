#include "executors/typed_value.h"

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "data/partition/rows.h"

namespace tributary {
namespace {

TypedValue Local(const ir::Type& type, const Value& leaves) {
  PlacedValues parts;
  for (const Leaf& leaf : leaves) parts.push_back({{leaf}});
  return {type, std::move(parts)};
}

// A value at the server is used like one that has no placement.
TypedValue WithoutPlacement(const TypedValue& value) {
  const ir::Type& type = value.type();
  if (!type.is_placed() || type.is_at(ir::Placement::kClients)) return value;
  if (ir::IsPerClient(type)) throw Error("value", "the server does not have a value of ", type);
  return Local(type.member(), value.parts()[0].value);
}

std::vector<TypedValue> Rows(const Tensor& array) {
  std::vector<TypedValue> rows;
  for (int64_t i = 0; i < array.dims()[0]; ++i) {
    const Tensor row = SliceRows(array, i, i + 1);
    rows.emplace_back(row.is_dense() ? row[0] : ValuesOf(row));
  }
  return rows;
}

// Walks a value beside the type that it should have. It throws an Error where they differ.
class Fitter {
 public:
  void Fit(const TypedValue& value, const ir::Type& type, PlacedValues& out) {
    if (type.is_struct()) return FitStruct(value, type, out);
    PlacedValue& placed = out.emplace_back();
    if (type.is_at(ir::Placement::kClients)) {
      placed.per_client = FitEach(value, type.member());
    } else {
      Fit(value, ir::Unplaced(type), placed.value);
    }
  }

  const std::string& path() const { return path_; }

 private:
  void Fit(const TypedValue& value, const ir::Type& type, Value& out) {
    if (type.is_struct()) return FitStruct(value, type, out);
    if (type.is_list()) return out.push_back({.list = List::Of(FitEach(value, type.member()))});
    const Tensor& x = value.tensor();
    if (!IsAssignable(ir::Strong(type).spec(), x.spec()) || !ValuesOf(x).is_dense())
      throw Error("value", "the program wants ", type, ", not ", x.spec());
    out.push_back({x});
  }

  template <typename Out>
  void FitPart(const std::string& step, const TypedValue& part, const ir::Type& type, Out& out) {
    path_ += step;
    Fit(part, type, out);
    path_.resize(path_.size() - step.size());
  }

  template <typename Out>
  void FitStruct(const TypedValue& value, const ir::Type& type, Out& out) {
    const ir::Type given = ir::Unplaced(value.type());
    if (!given.is_struct() || given.elements().size() != type.elements().size())
      throw Error("value", "the program wants ", type, ", not ", given);
    const std::vector<TypedValue> items = value.Items();
    for (size_t i = 0; i < items.size(); ++i) {
      const std::string& name = type.names()[i];
      const bool is_by_name =
          !name.empty() && !given.names()[i].empty() && given.names()[i] != name;
      FitPart(name.empty() ? absl::StrCat("[", i, "]") : "." + name,
              is_by_name ? value[name] : items[i], type.elements()[i], out);
    }
  }

  std::vector<Value> FitEach(const TypedValue& list, const ir::Type& member) {
    const std::vector<TypedValue> items = list.Items();
    std::vector<Value> values(items.size());
    for (size_t i = 0; i < items.size(); ++i)
      FitPart(absl::StrCat("[", i, "]"), items[i], member, values[i]);
    return values;
  }

  std::string path_;
};

}  // namespace

TypedValue::TypedValue(const Tensor& tensor)
    : TypedValue(ir::Type::Tensor(tensor.spec()), {PlacedValue{ToValue({tensor})}}) {}

TypedValue TypedValue::Struct(const std::vector<TypedValue>& items,
                              std::vector<std::string> names) {
  std::vector<ir::Type> types;
  PlacedValues parts;
  for (const TypedValue& item : items) {
    types.push_back(item.type_);
    parts.insert(parts.end(), item.parts_.begin(), item.parts_.end());
  }
  return {ir::Type::Struct(std::move(types), std::move(names)), std::move(parts)};
}

TypedValue TypedValue::Tuple(const std::vector<TypedValue>& items) { return Struct(items, {}); }

TypedValue TypedValue::Record(const std::vector<std::pair<std::string, TypedValue>>& fields) {
  std::vector<std::string> names;
  std::vector<TypedValue> items;
  for (const auto& [name, item] : fields) {
    names.push_back(name);
    items.push_back(item);
  }
  return Struct(items, std::move(names));
}

const Tensor& TypedValue::tensor() const {
  if (ir::IsPerClient(type_) || !ir::Unplaced(type_).is_tensor())
    throw Error("value", "a value of ", type_, " is not one tensor");
  return parts_[0].value[0].tensor;
}

TypedValue TypedValue::operator[](std::string_view name) const {
  const ir::Type type = WithoutPlacement(*this).type();
  const std::vector<std::string> names =
      type.is_struct() ? type.names() : std::vector<std::string>();
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    throw Error("value", "a value of ", type, " has no field '", name, "'",
                DidYouMean(name, names));
  return Items()[found - names.begin()];
}

std::vector<TypedValue> TypedValue::Items() const {
  std::vector<TypedValue> items;
  if (type_.is_at(ir::Placement::kClients)) {
    for (const Value& own : parts_[0].per_client) items.push_back(Local(type_.member(), own));
  } else if (type_.is_placed()) {
    return WithoutPlacement(*this).Items();
  } else if (type_.is_struct()) {
    auto next = parts_.begin();
    for (const ir::Type& element : type_.elements()) {
      const auto first = std::exchange(next, next + std::ssize(ir::Leaves(element)));
      items.emplace_back(element, PlacedValues(first, next));
    }
  } else if (type_.is_list()) {
    for (const List* list = &parts_[0].value[0].list; list->size() > 0; list = &list->rest())
      items.push_back(Local(type_.member(), list->first()));
  } else if (type_.spec().is_scalar()) {
    throw Error("value", "a value of ", type_, " has no items");
  } else {
    return Rows(tensor());
  }
  return items;
}

absl::StatusOr<PlacedValues> TypedValue::As(const ir::Type& wanted) const {
  Fitter fitter;
  PlacedValues values;
  try {
    fitter.Fit(*this, wanted, values);
  } catch (const Error& error) {
    return Refused(fitter.path().empty() ? "" : "at " + fitter.path() + ", ", error.what());
  }
  return values;
}

}  // namespace tributary
