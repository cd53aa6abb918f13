#ifndef TRIBUTARY_EXECUTORS_CUDA_DRIVER_LIBRARIES_H_
#define TRIBUTARY_EXECUTORS_CUDA_DRIVER_LIBRARIES_H_

#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>

#include <string>

#include "absl/status/statusor.h"

// Every function of NVIDIA's that we call. The headers turn some names into those of later
// versions, such as cuMemAlloc_v2. CUDA 12.0 has them all.
// clang-format off
#define TRIB_DRIVER_FUNCTIONS(F) \
  F(cuCtxPopCurrent) F(cuCtxPushCurrent) F(cuDeviceGet) F(cuDeviceGetAttribute) \
  F(cuDeviceGetCount) F(cuDeviceGetName) F(cuDevicePrimaryCtxRetain) F(cuDeviceTotalMem) \
  F(cuDriverGetVersion) F(cuGetErrorString) F(cuGraphDestroy) F(cuGraphExecDestroy) \
  F(cuGraphInstantiateWithFlags) F(cuGraphLaunch) F(cuInit) F(cuLaunchKernel) F(cuMemAlloc) \
  F(cuMemFree) F(cuMemGetInfo) F(cuMemHostAlloc) F(cuMemcpyDtoHAsync) F(cuMemcpyHtoDAsync) \
  F(cuModuleGetFunction) F(cuModuleLoadData) F(cuStreamBeginCapture) F(cuStreamCreate) \
  F(cuStreamEndCapture) F(cuStreamSynchronize)
#define TRIB_NVRTC_FUNCTIONS(F) \
  F(nvrtcCompileProgram) F(nvrtcCreateProgram) F(nvrtcDestroyProgram) F(nvrtcGetCUBIN) \
  F(nvrtcGetCUBINSize) F(nvrtcGetErrorString) F(nvrtcGetProgramLog) F(nvrtcGetProgramLogSize) \
  F(nvrtcVersion)
#define TRIB_CUBLAS_FUNCTIONS(F) \
  F(cublasCreate) F(cublasGetProperty) F(cublasGetStatusString) F(cublasSetStream) \
  F(cublasSetWorkspace)
// clang-format on

namespace tributary::cuda {

// The driver, NVRTC and cuBLAS, which are opened at run time and never closed. The test double is a
// library with these same functions.
struct Libraries {
  // Opens them and starts the driver on the first call that succeeds. A failure is a refusal that
  // gives the cause and the remedy. Thread-safe.
  static absl::StatusOr<const Libraries*> Get();

  // Each of these throws an Error unless the call has succeeded. `action` completes "cannot".
  void Check(CUresult result, const char* action) const;
  void Check(nvrtcResult result, const char* action) const;
  void Check(cublasStatus_t result, const char* action) const;

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define TRIB_POINTER_TO(name) decltype(&::name) name = nullptr;
  TRIB_DRIVER_FUNCTIONS(TRIB_POINTER_TO)
  TRIB_NVRTC_FUNCTIONS(TRIB_POINTER_TO)
  TRIB_CUBLAS_FUNCTIONS(TRIB_POINTER_TO)
#undef TRIB_POINTER_TO

  // The header overloads this name. The cast checks that it declares this signature.
  using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void*, const void*, cudaDataType, int, long long, const void*,
                              cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                              long long, int, cublasComputeType_t, cublasGemmAlgo_t);
  decltype(static_cast<Gemm*>(::cublasGemmStridedBatchedEx)) cublasGemmStridedBatchedEx = nullptr;

  // Such as "13.0". The first is the newest CUDA that the driver supports.
  std::string driver_version, nvrtc_version, cublas_version;
};

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_DRIVER_LIBRARIES_H_
