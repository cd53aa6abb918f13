#ifndef TRIBUTARY_PYTHON_NATIVE_COMPILED_H_
#define TRIBUTARY_PYTHON_NATIVE_COMPILED_H_

#include <memory>

#include "executors/executable.h"

namespace tributary::python {

// A program that is ready to run, with the settings that were not compiled into it.
struct Compiled {
  std::shared_ptr<const Executable> executable;
  Settings settings;
};

}  // namespace tributary::python

#endif  // TRIBUTARY_PYTHON_NATIVE_COMPILED_H_
