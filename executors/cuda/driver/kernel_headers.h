#ifndef TRIBUTARY_EXECUTORS_CUDA_DRIVER_KERNEL_HEADERS_H_
#define TRIBUTARY_EXECUTORS_CUDA_DRIVER_KERNEL_HEADERS_H_

#include <vector>

namespace tributary::cuda {

struct KernelHeader {
  const char* name;  // As an #include gives it.
  const char* text;
};

// The files of executors/cuda/kernels/ and those that they include, which the build embeds.
const std::vector<KernelHeader>& KernelHeaders();

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_DRIVER_KERNEL_HEADERS_H_
