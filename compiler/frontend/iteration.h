#ifndef TRIBUTARY_COMPILER_FRONTEND_ITERATION_H_
#define TRIBUTARY_COMPILER_FRONTEND_ITERATION_H_

#include "absl/functional/function_ref.h"
#include "compiler/frontend/value.h"

namespace tributary::frontend {

// `len(value)`, or no tensor if it has no length.
Tensor FindLength(Interpreter& in, const Value& value);

// `iter(value)`
Iterator Iterate(Interpreter& in, const Value& value);

// Goes through 0, 1, ... up to `count`, which may be known only at run time.
Iterator IterateIndices(Interpreter& in, const Tensor& count,
                        std::function<Value(const Tensor&)> at);

// `for item in iterable: visit(item)`. `visit` may be traced for a run-time loop, so it must keep
// what it computes in cells.
void ForEach(Interpreter& in, const Value& iterable, absl::FunctionRef<void(const Value&)> visit);

// `functools.reduce(step, iterable, initial)`. Without `initial` it fails on no items.
Value Fold(Interpreter& in, const Value& iterable, const Value& initial,
           absl::FunctionRef<Value(const Value& total, const Value& item)> step);

// `list(iterable)`. Throws unless the number of items is known at compile time.
Values Drain(Interpreter& in, const Value& iterable);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_ITERATION_H_
