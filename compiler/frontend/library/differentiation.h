#ifndef TRIBUTARY_COMPILER_FRONTEND_LIBRARY_DIFFERENTIATION_H_
#define TRIBUTARY_COMPILER_FRONTEND_LIBRARY_DIFFERENTIATION_H_

#include <string_view>
#include <vector>

#include "compiler/frontend/values/object.h"

// What the transformations share with custom rules.
namespace tributary::frontend {

// `argnums` among `count` positional arguments, counted from the front. Throws on a repeat.
std::vector<size_t> ArgumentPositions(const Objects& numbers, size_t count);

// `given` as the tangent or cotangent of `primal`, whose containers, dtypes and shapes it must
// have. None stands for zeros. Integers get zeros, and what is not an array gets None.
Object AsDerivative(Interpreter& in, const Object& primal, const Object& given,
                    std::string_view what);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_LIBRARY_DIFFERENTIATION_H_
