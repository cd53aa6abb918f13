#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITERATION_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITERATION_H_

#include "absl/functional/function_ref.h"
#include "compiler/frontend/values/value.h"

namespace tributary::frontend {

// `len(value)`, or no tensor if it has no length.
Tensor FindLength(Interpreter& in, const Value& value);

// `iter(value)`
Iterator Iterate(Interpreter& in, const Value& value);

// Goes through 0, 1, ... at compile time. It asks for `size` again at each step, since Python sees
// a list grow under its loop.
Iterator IterateKnown(Interpreter& in, const std::function<int64_t()>& size,
                      std::function<Value(int64_t)> at);

// Goes through 0, 1, ... up to `count`, which may be known only at run time.
Iterator IterateIndices(Interpreter& in, const Tensor& count,
                        std::function<Value(const Tensor&)> at);

// `for item in iterable: body(item)`, which ends as ControlFlow::Repeat does. Here and below, the
// code given may be traced for a run-time loop, so it must keep what it computes in cells.
Flow LoopOver(Interpreter& in, const Value& iterable, absl::FunctionRef<Flow(const Value&)> body,
              bool has_else = false);
// The same, for a body that always goes on.
void ForEach(Interpreter& in, const Value& iterable, absl::FunctionRef<void(const Value&)> visit);
// Goes no further than the first item for which `test` holds, and says whether there was one.
Tensor FindFirst(Interpreter& in, const Value& iterable,
                 absl::FunctionRef<Tensor(const Value&)> test);
// `functools.reduce(step, iterable, initial)`. Without `initial`, no items give `if_empty`, or fail
// if that is not defined either.
Value Fold(Interpreter& in, const Value& iterable, const Value& initial,
           absl::FunctionRef<Value(const Value& total, const Value& item)> step,
           const Value& if_empty = {});
// `list(iterable)`. Throws unless the number of items is known at compile time.
Values Drain(Interpreter& in, const Value& iterable);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITERATION_H_
