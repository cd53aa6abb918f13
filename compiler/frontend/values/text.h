#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_TEXT_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_TEXT_H_

#include "compiler/frontend/values/value.h"

// Strings, which are a Str while they are known and a scalar tensor once only a run knows them.
namespace tributary::frontend {

bool IsText(const Value& value);

// A known scalar string as a Str, and any other tensor as it is.
Value FromTensor(const Tensor& tensor);

// Python's `repr(value)` or `str(value)`.
Tensor ToText(const Value& value, bool repr);

// `format(value, spec)`
Tensor FormatValue(const Value& value, const std::string& spec);
Value Concatenate(Interpreter& in, const Tensors& parts);

// The characters of UTF-8 text.
Values Characters(const std::string& text);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_TEXT_H_
