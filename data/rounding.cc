#include "data/rounding.h"

#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "data/load.h"
#include "tensor/core_functions.h"

namespace tributary {
namespace {

Tensor Rounded(const Tensor& x, const Field& field) {
  if (!Has16Bits(field.spec.dtype)) return x;
  Tensor rounded = AsType(x, field.spec.dtype);
  if (Any(IsFinite(x) & ~IsFinite(rounded)).As<bool>())
    throw Error("data", "the field '", field.name, "' has a number that is too large for ",
                field.spec.dtype);
  return rounded;
}

}  // namespace

absl::StatusOr<Dataset> LoadRounded(const Description& description,
                                    const std::vector<Field>& fields) {
  std::vector<Field> wide = fields;
  bool has_16_bits = false;
  for (Field& field : wide)
    has_16_bits |= Has16Bits(std::exchange(field.spec.dtype, ComputedDType(field.spec.dtype)));
  TRIB_ASSIGN_OR_RETURN(Dataset dataset, LoadDataset(description, wide));
  if (!has_16_bits) return dataset;
  return std::move(dataset).Mapped([fields](Tensors columns) {
    for (size_t i = 0; i < columns.size(); ++i) columns[i] = Rounded(columns[i], fields[i]);
    return columns;
  });
}

}  // namespace tributary
