#include <cublas_v2.h>
#include <dlfcn.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "tests/executors/cuda/double/settings.h"

struct cublasContext {  // NOLINT(readability-identifier-naming)
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
};

namespace {

template <typename Function>
Function* FromDriver(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

// Matrices that are stored by columns, as the manual describes them.
struct Matrices {
  int Height(int rows, int columns) const { return is_transposed ? columns : rows; }

  void* Resolve(int rows, int columns, int batches) const {
    const size_t elements = stride * (batches - 1) +
                            size_t{1} * leading * (Height(columns, rows) - 1) +
                            Height(rows, columns);
    static auto* const resolve = FromDriver<decltype(CardDoubleResolve)>("CardDoubleResolve");
    void* const memory = resolve(address, elements * (type == CUDA_R_32F ? 4 : 2));
    if (memory == nullptr) throw std::runtime_error("a matrix is not within allocated memory");
    return memory;
  }

  // Returns one of them, as it is after its transposition, by columns and without gaps.
  std::vector<float> Read(int rows, int columns, int batches, int batch) const {
    const void* const memory = Resolve(rows, columns, batches);
    std::vector<float> elements;
    for (long long column = 0; column < columns; ++column) {
      for (long long row = 0; row < rows; ++row) {
        const long long at =
            batch * stride + (is_transposed ? row * leading + column : column * leading + row);
        elements.push_back(type == CUDA_R_32F    ? static_cast<const float*>(memory)[at]
                           : type == CUDA_R_16BF ? float{static_cast<const __bf16*>(memory)[at]}
                                                 : float{static_cast<const _Float16*>(memory)[at]});
      }
    }
    return elements;
  }

  const void* address;
  cudaDataType type;
  bool is_transposed;
  int leading;
  long long stride;
};

void Multiply(Matrices a, Matrices b, Matrices c, int m, int n, int k, int batches) {
  auto* const result = static_cast<float*>(c.Resolve(m, n, batches));
  for (int batch = 0; batch < batches; ++batch) {
    const std::vector<float> left = a.Read(m, k, batches, batch),
                             right = b.Read(k, n, batches, batch);
    for (long long column = 0; column < n; ++column) {
      float* const sums = result + batch * c.stride + column * c.leading;
      std::fill_n(sums, m, 0);
      for (long long depth = 0; depth < k; ++depth) {
        const float factor = right[column * k + depth];
        for (int row = 0; row < m; ++row) sums[row] += left[depth * m + row] * factor;
      }
    }
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cublasStatus_t cublasGetProperty(libraryPropertyType /*type*/, int* value) {
  *value = 0;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t /*status*/) {
  return "the test double refuses the call";
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  *handle = {stream, false};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  handle->has_workspace =
      reinterpret_cast<uintptr_t>(workspace) % 256 == 0 &&
      FromDriver<decltype(CardDoubleResolve)>("CardDoubleResolve")(workspace, bytes);
  return handle->has_workspace ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

// Without a workspace, or with other alignments, the real one would not repeat its bits.
cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b, int m, int n, int k,
    const void* alpha, const void* a, cudaDataType a_type, int a_leading, long long a_stride,
    const void* b, cudaDataType b_type, int b_leading, long long b_stride, const void* beta,
    void* c, cudaDataType c_type, int c_leading, long long c_stride, int batches,
    cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  const Matrices left{a, a_type, of_a != CUBLAS_OP_N, a_leading, a_stride},
      right{b, b_type, of_b != CUBLAS_OP_N, b_leading, b_stride},
      result{c, c_type, false, c_leading, c_stride};
  const auto is_aligned = [](const void* x) { return reinterpret_cast<uintptr_t>(x) % 256 == 0; };
  if (a_leading < left.Height(m, k) || b_leading < right.Height(k, n) || c_leading < m ||
      !handle->has_workspace || !is_aligned(a) || !is_aligned(b) || !is_aligned(c) || c == a ||
      c == b) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (a_type != b_type || c_type != CUDA_R_32F || compute != CUBLAS_COMPUTE_32F ||
      *static_cast<const float*>(alpha) != 1 || *static_cast<const float*>(beta) != 0) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  static auto* const enqueue = FromDriver<decltype(CardDoubleEnqueue)>("CardDoubleEnqueue");
  return enqueue(handle->stream, "product",
                 [=] { Multiply(left, right, result, m, n, k, batches); })
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_EXECUTION_FAILED;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
