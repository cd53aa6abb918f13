#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_OPERATORS_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_OPERATORS_H_

#include <string_view>

#include "compiler/frontend/values/value.h"

// Python's operators and conversions. `op` is spelled as in the source.
namespace tributary::frontend {

Value ApplyUnary(std::string_view op, const Value& operand);
Value ApplyBinary(Interpreter& in, std::string_view op, const Value& left, const Value& right);
// `left op= right`, which changes a list or dict in place.
Value ApplyInPlace(Interpreter& in, std::string_view op, const Value& left, const Value& right);
Tensor Compare(Interpreter& in, std::string_view op, const Value& left, const Value& right);

// `sorted(iterable, key=key, reverse=reverse)`. Throws unless the order is known at compile time.
Values Sorted(Interpreter& in, const Value& iterable, const Value& key, bool reverse);
// `bool(value)`
Tensor Truth(Interpreter& in, const Value& value);
// The truth of a flag that must be known at compile time. One that is not defined is false.
bool IsKnownTrue(Interpreter& in, const Value& flag, std::string_view what);
// `int(value)`, `str(value)`, `float32(value)` and so on, by `target`.
Value Convert(Interpreter& in, const Value& value, const TensorSpec& target);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_OPERATORS_H_
