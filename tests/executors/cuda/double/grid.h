#ifndef TRIBUTARY_TESTS_EXECUTORS_CUDA_DOUBLE_GRID_H_
#define TRIBUTARY_TESTS_EXECUTORS_CUDA_DOUBLE_GRID_H_

#include <cstddef>
#include <span>
#include <stdexcept>

#include "tests/executors/cuda/double/module.h"

namespace card_double {

struct Kernel {
  Module* module;
  size_t parameter_bytes;
  void (*run_thread)(const void* parameter);
};

// Runs the blocks one after another, and the threads of each as fibres. Every other block, and
// every other launch, takes its threads in the reverse order, so that a missing barrier changes a
// result. Throws std::runtime_error if the kernel fails.
void RunGrid(const Kernel& kernel, Index blocks, unsigned threads, const void* parameter);

}  // namespace card_double

#endif  // TRIBUTARY_TESTS_EXECUTORS_CUDA_DOUBLE_GRID_H_
