#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_OPERATORS_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_OPERATORS_H_

#include <string_view>

#include "compiler/frontend/values/object.h"

// Python's operators and conversions. `op` is spelled as in the source.
namespace tributary::frontend {

Object ApplyUnary(std::string_view op, const Object& operand);
Object ApplyBinary(Interpreter& in, std::string_view op, const Object& left, const Object& right);
// `left op= right`, which changes a list or dict in place.
Object ApplyInPlace(Interpreter& in, std::string_view op, const Object& left, const Object& right);
Tensor Compare(Interpreter& in, std::string_view op, const Object& left, const Object& right);

// `sorted(iterable, key=key, reverse=reverse)`. Throws unless the order is known at compile time.
Objects Sorted(Interpreter& in, const Object& iterable, const Object& key, bool reverse);
// `bool(value)`
Tensor Truth(Interpreter& in, const Object& value);
// Returns the truth value of a flag that must be known at compile time. An undefined flag is false.
bool IsKnownTrue(Interpreter& in, const Object& flag, std::string_view what);
// Evaluates the conversion that `target` selects, such as `int(value)` or `float32(value)`.
Object Convert(Interpreter& in, const Object& value, const TensorSpec& target);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_OPERATORS_H_
