#include "tensor/storage/dtype.h"

namespace tributary {

std::string_view Name(DType dtype) {
  static constexpr std::array<std::string_view, kAllDTypes.size()> kNames = {
      "bool", "uint8", "int32", "int64", "float32", "float64", "string"};
  return kNames[static_cast<size_t>(dtype)];
}

std::optional<DType> DTypeNamed(std::string_view name) {
  for (const DType dtype : kAllDTypes) {
    if (Name(dtype) == name) return dtype;
  }
  return std::nullopt;
}

}  // namespace tributary
