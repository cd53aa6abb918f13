#ifndef TRIBUTARY_EXECUTORS_CUDA_KERNELS_ALL_H_
#define TRIBUTARY_EXECUTORS_CUDA_KERNELS_ALL_H_

// What every generated kernel includes.
#include "executors/cuda/kernels/indexing.h"
#include "executors/cuda/kernels/lines.h"
#include "executors/cuda/kernels/loop.h"
#include "executors/cuda/kernels/product.h"
#include "executors/cuda/kernels/recurrent.h"
#include "executors/cuda/kernels/windows.h"

#endif  // TRIBUTARY_EXECUTORS_CUDA_KERNELS_ALL_H_
