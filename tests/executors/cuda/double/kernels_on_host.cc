// Lets the linters and the compiler's warnings see the kernels' source.
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
// clang-format off
#include "tests/executors/cuda/double/built_ins.h"
#include "executors/cuda/kernels/all.h"
// clang-format on
