#include "tensor/storage/dtype.h"

#include <algorithm>

namespace tributary {

static_assert(std::ranges::all_of(kDTypeTraits,
                                  [](const DTypeTraits& row) {
                                    return &TraitsOf(row.dtype) == &row;
                                  }),
              "the rows must be in the order of DType");

std::optional<DType> DTypeNamed(std::string_view name) {
  for (const DType dtype : kAllDTypes) {
    if (Name(dtype) == name) return dtype;
  }
  return std::nullopt;
}

std::optional<DType> DTypeStoredAs(int64_t number) {
  for (const DType dtype : kAllDTypes) {
    if (StoredNumber(dtype) == number) return dtype;
  }
  return std::nullopt;
}

bool PromotesTo(DType from, DType to) {
  while (from != to && TraitsOf(from).promotes_to != from) from = TraitsOf(from).promotes_to;
  return from == to;
}

DType PromoteDTypes(DType a, DType b) {
  while (!PromotesTo(b, a) && TraitsOf(a).promotes_to != a) a = TraitsOf(a).promotes_to;
  return a;
}

}  // namespace tributary
