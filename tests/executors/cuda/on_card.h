#ifndef TRIBUTARY_TESTS_EXECUTORS_CUDA_ON_CARD_H_
#define TRIBUTARY_TESTS_EXECUTORS_CUDA_ON_CARD_H_

#include <vector>

#include "executors/cpu/local_function.h"
#include "executors/cuda/device.h"

namespace tributary {

// The test double, which on_double.sh has put on the libraries' path.
Device TheDouble(int lanes = 64);

// Expects that clients who run side by side on the double get what the CPU gives each of them.
// `tolerance` is that of cuda::KernelCheck.
void ExpectWhatTheCpuGives(const LocalFunction& function, const std::vector<Tensors>& clients,
                           double tolerance);

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_EXECUTORS_CUDA_ON_CARD_H_
