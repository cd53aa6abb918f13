#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_PLACED_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_PLACED_H_

#include "absl/functional/function_ref.h"
#include "compiler/frontend/values/object.h"

// Moves Python's containers across a placement.
namespace tributary::frontend {

// One placed value from containers of values at one placement. A placed value stays as it is.
Object Zip(Interpreter& in, const Object& value);

// The container of placed values that a placed container holds. Throws if it holds none.
Object Unzip(Interpreter& in, const Object& value);

// Emits a federated_map of `apply`.
Object MapPlaced(Interpreter& in, const Opaque& placed,
                 absl::FunctionRef<Object(const Object&)> apply);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_PLACED_H_
