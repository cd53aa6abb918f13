#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITERATION_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITERATION_H_

#include "absl/functional/function_ref.h"
#include "compiler/frontend/values/object.h"

namespace tributary::frontend {

// Evaluates `len(value)`. Returns an undefined tensor if the value has no length.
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
// Like LoopOver, for a body that never breaks or returns.
void ForEach(Interpreter& in, const Object& iterable, absl::FunctionRef<void(const Object&)> visit);
// Stops at the first item for which `test` holds, and returns whether there was one.
Tensor FindFirst(Interpreter& in, const Object& iterable,
                 absl::FunctionRef<Tensor(const Object&)> test);
// Evaluates `functools.reduce(step, iterable, initial)`. If there are no items and `initial` is
// undefined, returns `if_empty`, or fails if that is undefined too.
Object Fold(Interpreter& in, const Object& iterable, const Object& initial,
            absl::FunctionRef<Object(const Object& total, const Object& item)> step,
            const Object& if_empty = {});
// Evaluates `list(iterable)`.
Object Collect(Interpreter& in, const Object& iterable);
// The same items, for which it throws unless their number is known at compile time.
Objects Drain(Interpreter& in, const Object& iterable);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITERATION_H_
