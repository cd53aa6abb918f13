#include "executors/state_file.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "data/files/utf8.h"
#include "tensor/cpu/vector_reductions.h"
#include "tensor/ragged/kind.h"
#include "tensor/sparse_rows.h"

namespace tributary {
namespace {

std::string Below(const std::string& path, const absl::AlphaNum& part) {
  return absl::StrCat(path, path.empty() ? "" : ".", part);
}

std::string ElementPath(const std::string& path, const ir::Type& type, size_t i) {
  return type.names()[i].empty() ? Below(path, i) : Below(path, type.names()[i]);
}

std::string TensorName(const std::string& path) { return path.empty() ? "state" : path; }

void Add(const std::string& name, const Tensor& x, NamedTensors& tensors) {
  if (x.is_dense()) return tensors.push_back({name, x});
  tensors.emplace_back(name + ".offsets", ragged::PartsOf(x).offsets);
  Add(name + ".values", ragged::PartsOf(x).values, tensors);
}

void Collect(const Leaf*& next, const ir::Type& placed, const std::string& path,
             NamedTensors& tensors) {
  if (ir::IsPerClient(placed)) return;
  const ir::Type& type = ir::Unplaced(placed);
  if (type.is_tensor()) {
    Add(TensorName(path), next++->tensor, tensors);
  } else if (type.is_list()) {
    tensors.emplace_back(Below(path, "length"), Tensor::Scalar(next->list.size()));
    int64_t index = 0;
    for (const List* list = &next++->list; list->size() > 0; list = &list->rest()) {
      const Leaf* element = list->first().data();
      Collect(element, type.member(), Below(path, index++), tensors);
    }
  } else {
    for (size_t i = 0; i < type.elements().size(); ++i)
      Collect(next, type.elements()[i], ElementPath(path, type, i), tensors);
  }
}

NamedTensors Named(const Value& state, const ir::Type& type) {
  NamedTensors tensors;
  const Leaf* next = state.data();
  Collect(next, type, "", tensors);
  return tensors;
}

// Takes tensors by name. Throws an Error if one is missing or does not fit.
class Reader {
 public:
  explicit Reader(const NamedTensors& tensors) : unread_(tensors.begin(), tensors.end()) {}

  void Read(const ir::Type& placed, const std::string& path, Value& value) {
    if (ir::IsPerClient(placed)) return;
    const ir::Type& type = ir::Unplaced(placed);
    if (type.is_tensor()) {
      value.push_back({Take(TensorName(path), type.spec())});
    } else if (type.is_list()) {
      const auto length = Take(Below(path, "length"), {DType::kInt64}).As<int64_t>();
      if (length < 0 || length > std::max(std::ssize(unread_), List::kMaxEmptyElements))
        throw Error("state", "it lacks elements of ", TensorName(path));
      std::vector<Value> elements(length);
      for (int64_t i = 0; i < length; ++i) Read(type.member(), Below(path, i), elements[i]);
      value.push_back({.list = List::Of(std::move(elements))});
    } else {
      for (size_t i = 0; i < type.elements().size(); ++i)
        Read(type.elements()[i], ElementPath(path, type, i), value);
    }
  }

  void ExpectEnd() const {
    if (!unread_.empty())
      throw Error("state", "the program's state has no ", Quoted(unread_.begin()->first));
  }

 private:
  Tensor Take(const std::string& name, TensorSpec spec) {
    if (spec.ragged_depth > 0) {
      const Tensor offsets = Take(name + ".offsets", {DType::kInt64, {kUnknown}});
      return ragged::Store(Take(name + ".values", ragged::SpecInside(spec)), offsets);
    }
    const auto found = unread_.extract(name);
    if (!found) throw Error("state", "it has no tensor '", name, "'");
    spec.weak = false;
    if (!IsAssignable(spec, found.mapped().spec())) {
      throw Error("state", "its '", name, "' is ", found.mapped().spec(), ", but the program's is ",
                  spec);
    }
    return found.mapped();
  }

  std::map<std::string, Tensor> unread_;
};

template <typename T>
bool HasNanAs(const Tensor& x) {
  const std::span<const T> values = x.values<T>();
  if (!VectorReductions<T>::Get().all_finite(values.data(), std::ssize(values)))
    return std::ranges::any_of(values, [](T value) { return std::isnan(value); });
  x.MarkFinite();
  return false;
}

bool HasNan(const Tensor& x) {
  if (x.is_known_finite()) return false;
  if (!x.is_dense()) return HasNan(ragged::PartsOf(x).values);
  if (const SparseRows* const rows = x.sparse_rows(); rows != nullptr && rows->is_finite)
    return false;
  if (Has16Bits(x.dtype())) return HasNan(x.AsType(DType::kFloat32));
  if (x.dtype() == DType::kFloat32) return HasNanAs<float>(x);
  return x.dtype() == DType::kFloat64 && HasNanAs<double>(x);
}

}  // namespace

absl::StatusOr<absl::Cord> EncodeState(const Value& state, const ir::Type& type) {
  return EncodeSafetensors(Named(state, type));
}

absl::StatusOr<Value> DecodeState(std::string_view file, const ir::Type& type) {
  TRIB_ASSIGN_OR_RETURN(const NamedTensors tensors, DecodeSafetensors(file));
  return StateFromTensors(tensors, type);
}

absl::StatusOr<Value> StateFromTensors(const NamedTensors& tensors, const ir::Type& type) {
  try {
    Reader reader(tensors);
    Value state;
    reader.Read(type, "", state);
    reader.ExpectEnd();
    return state;
  } catch (const Error& error) {
    return Refused(error.what());
  }
}

bool HasNan(const Value& value) {
  for (const Leaf& leaf : value) {
    if (leaf.tensor.defined() && HasNan(leaf.tensor)) return true;
    for (const List* list = &leaf.list; list->size() > 0; list = &list->rest()) {
      if (HasNan(list->first())) return true;
    }
  }
  return false;
}

std::optional<std::string> FindNewNan(const Value& previous, const Value& next,
                                      const ir::Type& type) {
  if (!HasNan(next)) return std::nullopt;
  std::set<std::string> had_nan;
  for (const auto& [name, tensor] : Named(previous, type)) {
    if (HasNan(tensor)) had_nan.insert(name);
  }
  for (const auto& [name, tensor] : Named(next, type)) {
    if (!had_nan.contains(name) && HasNan(tensor)) return name;
  }
  return std::nullopt;
}

}  // namespace tributary
