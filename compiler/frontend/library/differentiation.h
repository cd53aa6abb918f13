#ifndef TRIBUTARY_COMPILER_FRONTEND_LIBRARY_DIFFERENTIATION_H_
#define TRIBUTARY_COMPILER_FRONTEND_LIBRARY_DIFFERENTIATION_H_

#include <string_view>
#include <vector>

#include "compiler/frontend/values/object.h"

// Functions that both tb.grad and its relatives, and custom derivative rules, need.
namespace tributary::frontend {

// Resolves `argnums` to non-negative positions among `count` arguments. Throws on a duplicate.
std::vector<size_t> ArgumentPositions(const Objects& numbers, size_t count);

// Converts `given` to a tangent or cotangent of `primal`, whose containers, dtypes and shapes it
// must have. None stands for zeros. An integer leaf gets zeros, and a leaf that is not an array
// gets None.
Object AsDerivative(Interpreter& in, const Object& primal, const Object& given,
                    std::string_view what);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_LIBRARY_DIFFERENTIATION_H_
