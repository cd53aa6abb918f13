#ifndef TRIBUTARY_COMPILER_AUTODIFF_SLICES_H_
#define TRIBUTARY_COMPILER_AUTODIFF_SLICES_H_

#include <span>
#include <vector>

#include "compiler/ir/analysis.h"

namespace tributary::ir {

// Slices that together cover an array once, as those of a split do. Their cotangents side by side
// are that of the array, which takes one pass and no zeros.
struct Slicing {
  Expr whole;
  int axis;
  // The bindings of the slices, in their order along the axis.
  std::vector<const Binding*> slices;
};

// Finds such slices, if their places are known when the program is compiled. Each Slicing is under
// the variable of the slice that is bound first.
ExprMap<Slicing> FindSlicings(std::span<const Binding> bindings);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_AUTODIFF_SLICES_H_
