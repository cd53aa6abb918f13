#ifndef TRIBUTARY_COMPILER_MERGEABLE_SPLIT_H_
#define TRIBUTARY_COMPILER_MERGEABLE_SPLIT_H_

#include <string>
#include <vector>

#include "compiler/mergeable/entry.h"

namespace tributary::ir {

// Splits a closed lambda into stages. Aggregations that do not depend on each other share a stage,
// and one that needs another's result starts the next. `parameters` names the lambda's parameter
// if it has one name, and the elements of that struct if it has several. Throws an Error.
Entry Split(std::string name, const std::vector<std::string>& parameters, const Expr& lambda);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_MERGEABLE_SPLIT_H_
