#include "runtime/state_file.h"

#include "absl/strings/str_cat.h"
#include "data/safetensors.h"
#include "tensor/ragged/kind.h"

namespace tributary {
namespace {

void Add(const std::string& name, const Tensor& x, NamedTensors& tensors) {
  if (x.is_dense()) return tensors.push_back({name, x});
  tensors.emplace_back(name + ".offsets", ragged::PartsOf(x).offsets);
  Add(name + ".values", ragged::PartsOf(x).values, tensors);
}

void Collect(const Leaf*& next, const ir::Type& placed, const std::string& path,
             NamedTensors& tensors) {
  const ir::Type& type = ir::Unplaced(placed);
  const auto below = [&path](const auto& part) {
    return absl::StrCat(path, path.empty() ? "" : ".", part);
  };
  if (type.is_tensor()) {
    Add(path.empty() ? "state" : path, next++->tensor, tensors);
  } else if (type.is_list()) {
    int64_t index = 0;
    for (const List* list = &next++->list; list->size() > 0; list = &list->rest()) {
      const Leaf* element = list->first().data();
      Collect(element, type.member(), below(index++), tensors);
    }
  } else {
    for (size_t i = 0; i < type.elements().size(); ++i) {
      Collect(next, type.elements()[i], type.names()[i].empty() ? below(i) : below(type.names()[i]),
              tensors);
    }
  }
}

}  // namespace

absl::StatusOr<absl::Cord> EncodeState(const PlacedValues& state, const ir::Type& type) {
  Value leaves;
  for (const PlacedValue& part : state) Append(leaves, part.value);
  NamedTensors tensors;
  const Leaf* next = leaves.data();
  Collect(next, type, "", tensors);
  return EncodeSafetensors(tensors);
}

}  // namespace tributary
