#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_TEXT_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_TEXT_H_

#include "compiler/frontend/values/object.h"

// Strings, which are a Str while they are known and a scalar tensor once only a run knows them.
namespace tributary::frontend {

bool IsText(const Object& value);

// A known scalar string as a Str, and any other tensor as it is.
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
