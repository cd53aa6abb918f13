#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITERATION_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITERATION_H_

#include "absl/functional/function_ref.h"
#include "compiler/frontend/values/object.h"

namespace tributary::frontend {

// `len(value)`, or no tensor if it has no length.
Tensor FindLength(Interpreter& in, const Object& value);

// `iter(value)`
Iterator Iterate(Interpreter& in, const Object& value);

// Goes through 0, 1, ... at compile time. It asks for `size` again at each step, since Python sees
// a list grow under its loop.
Iterator IterateKnown(Interpreter& in, const std::function<int64_t()>& size,
                      std::function<Object(int64_t)> at);

// Goes through 0, 1, ... up to `count`, which may be known only at run time.
Iterator IterateIndices(Interpreter& in, const Tensor& count,
                        std::function<Object(const Tensor&)> at);

// `for item in iterable: body(item)`, which ends as ControlFlow::Repeat does. Here and below, the
// code given may be traced for a run-time loop, so it must keep what it computes in cells.
Flow LoopOver(Interpreter& in, const Object& iterable, absl::FunctionRef<Flow(const Object&)> body,
              bool has_else = false);
// The same, for a body that always goes on.
void ForEach(Interpreter& in, const Object& iterable, absl::FunctionRef<void(const Object&)> visit);
// Goes no further than the first item for which `test` holds, and says whether there was one.
Tensor FindFirst(Interpreter& in, const Object& iterable,
                 absl::FunctionRef<Tensor(const Object&)> test);
// `functools.reduce(step, iterable, initial)`. Without `initial`, no items give `if_empty`, or fail
// if that is not defined either.
Object Fold(Interpreter& in, const Object& iterable, const Object& initial,
            absl::FunctionRef<Object(const Object& total, const Object& item)> step,
            const Object& if_empty = {});
// `list(iterable)`. Throws unless the number of items is known at compile time.
Objects Drain(Interpreter& in, const Object& iterable);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITERATION_H_
