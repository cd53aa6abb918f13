#ifndef TRIBUTARY_TENSOR_CPU_RECURRENT_H_
#define TRIBUTARY_TENSOR_CPU_RECURRENT_H_

#include <string_view>

#include "base/error.h"
#include "tensor/cpu/kernel.h"
#include "tensor/cpu/recurrent_cells.h"

// Kernels that take a cell of recurrent_cells.h through a whole sequence, in float32 or float64.
// Each takes a site of the primitive that it is named after, which tensor/ops/nn/recurrent.cc
// describes.
namespace tributary {

Kernel RecurKernel(const OpSite& site);
Kernel RecurBackwardKernel(const OpSite& site);
Kernel RecurTangentKernel(const OpSite& site);

namespace cells {

// Calls `visit.template operator()<Cell>()` for the cell of that name.
template <typename Visit>
auto WithCell(std::string_view name, const Visit& visit) {
  if (name == "lstm") return visit.template operator()<Lstm>();
  if (name == "gru") return visit.template operator()<Gru>();
  throw Error("call", "the cell is \"lstm\" or \"gru\", not \"", name, "\"");
}

}  // namespace cells
}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_RECURRENT_H_
