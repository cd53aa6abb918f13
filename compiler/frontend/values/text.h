#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_TEXT_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_TEXT_H_

#include "compiler/frontend/values/object.h"

// A string is a Str if it is known at compile time, and otherwise a scalar tensor.
namespace tributary::frontend {

bool IsText(const Object& value);

// Returns a constant scalar string as a Str, and any other tensor unchanged.
Object FromTensor(const Tensor& tensor);

// Python's `repr(value)` or `str(value)`.
Tensor ToText(const Object& value, bool repr);

// `format(value, spec)`
Tensor FormatValue(const Object& value, const std::string& spec);
Object Concatenate(Interpreter& in, const Tensors& parts);

// The characters of UTF-8 text.
Objects Characters(const std::string& text);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_TEXT_H_
