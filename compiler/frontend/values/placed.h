#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_PLACED_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_PLACED_H_

#include "absl/functional/function_ref.h"
#include "compiler/frontend/values/object.h"

// Converts between containers of placed values and placed containers.
namespace tributary::frontend {

// Turns containers of values at one placement into one placed value. A placed value is unchanged.
Object Zip(Interpreter& in, const Object& value);

// Turns a placed container into a container of placed values. Throws if it is not a container.
Object Unzip(Interpreter& in, const Object& value);

// Emits a federated_map of `apply`.
Object MapPlaced(Interpreter& in, const Opaque& placed,
                 absl::FunctionRef<Object(const Object&)> apply);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_PLACED_H_
