#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_PLACED_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_PLACED_H_

#include "absl/functional/function_ref.h"
#include "compiler/frontend/values/value.h"

// Moves Python's containers across a placement.
namespace tributary::frontend {

// One placed value from containers of values at one placement. A placed value stays as it is.
Value Zip(Interpreter& in, const Value& value);

// The container of placed values that a placed container holds. Throws if it holds none.
Value Unzip(Interpreter& in, const Value& value);

// Emits a federated_map of `apply`.
Value MapPlaced(Interpreter& in, const Opaque& placed,
                absl::FunctionRef<Value(const Value&)> apply);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_PLACED_H_
