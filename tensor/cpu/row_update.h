#ifndef TRIBUTARY_TENSOR_CPU_ROW_UPDATE_H_
#define TRIBUTARY_TENSOR_CPU_ROW_UPDATE_H_

#include <cmath>

#include "tensor/cpu/kernel.h"

namespace tributary {

// Whether RowUpdateKernel takes this scatter: it adds rows of floats, and few beside the whole.
bool CanUpdateRows(const OpSite& scatter);

// Whether adding zero times `scale` leaves every number as it is. Only a negative zero does.
inline bool LeavesOtherRows(double scale) { return std::isfinite(scale) && std::signbit(scale); }

// Computes `base + scale * scatter(zeros, indices, values)`, or that with a minus, with the bits of
// those ops. Its operands are `base`, `indices`, `values`, and `scale` if `is_scaled`. If it writes
// over `base` in a step of gradient descent, it touches only the rows that `indices` name.
Kernel RowUpdateKernel(const OpSite& scatter, bool is_scaled, bool subtracts);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_ROW_UPDATE_H_
