#ifndef TRIBUTARY_COMPILER_FRONTEND_INTERPRETER_COMPUTATION_H_
#define TRIBUTARY_COMPILER_FRONTEND_INTERPRETER_COMPUTATION_H_

#include <string>
#include <vector>

#include "compiler/frontend/calls/binder.h"
#include "compiler/frontend/values/layout.h"

namespace tributary::frontend {

struct TracedComputation {
  ir::Expr lambda;
  // The type of `lambda`, or a wider type if the result's type was declared.
  ir::Type type;
  std::vector<std::string> parameters;
  Layout result;
};

// What a computation needs to know about the process of which it is an entry point.
struct ProcessRole {
  // The type of a first parameter that has no annotation. Null outside a process.
  const Annotation* state = nullptr;
  // Whether the result is the next state and its metrics.
  bool is_step = false;
};

// Returns the Python function that declares the computation's parameters.
const Function& FunctionOf(const Object& computation);

// Traces a @tb.computation, or checks a tb.mergeable, into a closed lambda.
TracedComputation TraceComputation(Interpreter& in, const Object& computation,
                                   ProcessRole role = {});

// Emits a call of one computation from another.
Object CallComputation(Interpreter& in, const Object& computation, Arguments arguments);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_INTERPRETER_COMPUTATION_H_
