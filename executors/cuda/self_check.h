#ifndef TRIBUTARY_EXECUTORS_CUDA_SELF_CHECK_H_
#define TRIBUTARY_EXECUTORS_CUDA_SELF_CHECK_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "executors/cuda/side_by_side.h"

namespace tributary::cuda {

// Code that uses some of the kernels, with random inputs.
struct KernelCheck {
  // Runs it for a few clients, side by side and one after another. Fails unless both ways give the
  // same bits, and those agree with the CPU's.
  absl::Status Run(Card& card) const;

  std::string name;
  // Floats are normal draws. Integers are from 0 to 9.
  std::vector<TensorSpec> inputs;
  TensorCode code;
  // The greatest difference, as a share of a result's largest element. Zero asks for the same bits.
  double tolerance;
  // Whether it is among those that run on the first use of a card.
  bool is_quick = false;
};

// Between them, these use every kernel and every way of launching one.
const std::vector<KernelCheck>& KernelChecks();

// Compares a result from a card with the CPU's, as KernelCheck::tolerance describes. Where one has
// a NaN or an infinity, the other must have it too.
absl::Status Compare(const Tensor& got, const Tensor& expected, double tolerance);

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_SELF_CHECK_H_
