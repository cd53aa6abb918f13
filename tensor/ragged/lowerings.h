#ifndef TRIBUTARY_TENSOR_RAGGED_LOWERINGS_H_
#define TRIBUTARY_TENSOR_RAGGED_LOWERINGS_H_

#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "tensor/bound_op.h"
#include "tensor/dispatch.h"
#include "tensor/ragged/rows.h"

// What the ragged kind does with each op. Most primitives have a lowering. Any other op has one
// only if its definition would do arithmetic on the size of a ragged axis.
namespace tributary::ragged {

// A lowering that declines leaves the op to its definition.
using Lowering = Handled (*)(const BoundOp& call);
using Lowerings = absl::flat_hash_map<std::string_view, Lowering>;

// Each is in the file of its name.
void AddIndexing(Lowerings& lowerings);
void AddLayers(Lowerings& lowerings);
void AddReductions(Lowerings& lowerings);
void AddShapes(Lowerings& lowerings);

// Runs the op on the values of its ragged arguments, and on its dense ones as they are. A result
// that is not a scalar has their offsets.
Handled OnValues(const BoundOp& call);

// Lowers a primitive whose first attribute is an axis past the ragged one.
Tensor OnInnerAxis(const BoundOp& call);

}  // namespace tributary::ragged

#endif  // TRIBUTARY_TENSOR_RAGGED_LOWERINGS_H_
