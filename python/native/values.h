#ifndef TRIBUTARY_PYTHON_NATIVE_VALUES_H_
#define TRIBUTARY_PYTHON_NATIVE_VALUES_H_

#include "executors/typed_value.h"
#include "python/native/calls.h"

namespace tributary::python {

// Returns a NumPy array that nothing else can see, or for a ragged tensor the list of its rows. It
// takes over the memory of a tensor that has no other handle.
nb::object ToPython(Tensor tensor);

// A struct becomes a dict if it has names, and otherwise a tuple. A sequence, or a value for each
// client, becomes a list. What the server does not have becomes None.
nb::object ToPython(const TypedValue& value);

}  // namespace tributary::python

#endif  // TRIBUTARY_PYTHON_NATIVE_VALUES_H_
