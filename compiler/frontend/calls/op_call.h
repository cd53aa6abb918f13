#ifndef TRIBUTARY_COMPILER_FRONTEND_CALLS_OP_CALL_H_
#define TRIBUTARY_COMPILER_FRONTEND_CALLS_OP_CALL_H_

#include <optional>
#include <string_view>

#include "compiler/frontend/calls/binder.h"
#include "tensor/ops/op.h"

namespace tributary::frontend {

// Binds a call to a row of the op table, converts each argument to the type that the row declares,
// and applies it.
Object CallOp(Interpreter& in, const Op& op, Arguments arguments);

// Whether that parameter of `op` defaults to the value of `tb.is_training()`.
bool DefaultsToPhase(const Op& op, std::string_view parameter);

// These convert between a dtype and the object that a program knows as, for example, `tb.float32`.
// RequireDType throws on any other object.
Object AsDType(DType dtype);
DType RequireDType(const Object& value, std::string_view what);

// Converts a tensor, or nested lists and tuples of tensors, to one stacked tensor. The stacked
// elements have `dtype` if that is given.
Tensor ToArray(const Object& value, std::string_view what, std::optional<DType> dtype = {});

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_CALLS_OP_CALL_H_
