#include "tensor/storage/dtype.h"

#include <algorithm>
#include <cfloat>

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

FloatLimits LimitsOf(DType dtype) {
  if (dtype == DType::kBFloat16) return {0x1.fep127, 0x1p-7, FLT_MIN};
  if (dtype == DType::kFloat16) return {0x1.ffcp15, 0x1p-10, 0x1p-14};
  return dtype == DType::kFloat32 ? FloatLimits{FLT_MAX, FLT_EPSILON, FLT_MIN}
                                  : FloatLimits{DBL_MAX, DBL_EPSILON, DBL_MIN};
}

bool PromotesTo(DType from, DType to) {
  if (IsIntegerOrBool(from) && IsFloating(to)) return true;
  while (from != to && TraitsOf(from).promotes_to != from) from = TraitsOf(from).promotes_to;
  return from == to;
}

DType PromoteDTypes(DType a, DType b) {
  if (PromotesTo(a, b)) return b;
  while (!PromotesTo(b, a) && TraitsOf(a).promotes_to != a) a = TraitsOf(a).promotes_to;
  return a;
}

}  // namespace tributary
