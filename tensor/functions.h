#ifndef TRIBUTARY_TENSOR_FUNCTIONS_H_
#define TRIBUTARY_TENSOR_FUNCTIONS_H_

// Every op as a function, and the operators. Each new op changes what this header declares, so
// Tributary's own code includes tensor/core_functions.h instead wherever that is enough.
#include "tensor/core_functions.h"  // IWYU pragma: export
#include "tensor/named_ops.h"       // IWYU pragma: export

#endif  // TRIBUTARY_TENSOR_FUNCTIONS_H_
