#include "executors/cuda/driver/stream.h"

#include "absl/cleanup/cleanup.h"
#include "base/byte_count.h"
#include "base/error.h"
#include "executors/cuda/driver/libraries.h"

namespace tributary::cuda {
namespace {

// cuBLAS's manual recommends this size for Hopper, and a smaller one for earlier cards.
constexpr int64_t kWorkspaceBytes = 32 << 20;

void* AsPointer(Address address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

struct Stream::Handles {
  const Libraries& api;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  Address workspace = 0;
  // It is made for the first product, since that takes long.
  cublasHandle_t cublas = nullptr;
};

Stream::Stream(int card) {
  auto handles = std::make_unique<Handles>(**Libraries::Get());
  handles_ = handles.get();
  const Libraries& api = handles->api;
  CUdevice device = 0;
  api.Check(api.cuDeviceGet(&device, card), "be opened");
  api.Check(api.cuDevicePrimaryCtxRetain(&handles->context, device), "be opened");
  Enter();
  const absl::Cleanup leave = [this] { Leave(); };
  api.Check(api.cuStreamCreate(&handles->stream, CU_STREAM_NON_BLOCKING), "make a stream");
  handles->workspace = Allocate(kWorkspaceBytes);
  handles_ = handles.release();
}

void Stream::Enter() const {
  handles_->api.Check(handles_->api.cuCtxPushCurrent(handles_->context), "be used by this thread");
}

void Stream::Leave() const noexcept {
  CUcontext own = nullptr;
  handles_->api.cuCtxPopCurrent(&own);
}

int64_t Stream::CountFreeBytes() const {
  size_t free = 0, total = 0;
  handles_->api.Check(handles_->api.cuMemGetInfo(&free, &total), "count its free memory");
  return static_cast<int64_t>(free);
}

Address Stream::TryAllocate(int64_t bytes) const {
  CUdeviceptr address = 0;
  const CUresult result = handles_->api.cuMemAlloc(&address, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return 0;
  handles_->api.Check(result, "allocate memory");
  return address;
}

Address Stream::Allocate(int64_t bytes) const {
  if (const Address address = TryAllocate(bytes); address != 0) return address;
  throw Error("device-memory", "the GPU has only ", FormatBytes(CountFreeBytes()),
              " free, and needs ", FormatBytes(bytes), " to start")
      .Help("nvidia-smi shows which processes hold its memory");
}

void Stream::Free(Address address) const {
  Synchronize();
  handles_->api.Check(handles_->api.cuMemFree(address), "free memory");
}

std::byte* Stream::AllocatePinned(int64_t bytes) const {
  void* memory = nullptr;
  handles_->api.Check(handles_->api.cuMemHostAlloc(&memory, bytes, 0), "pin the host's memory");
  return static_cast<std::byte*>(memory);
}

void Stream::CopyToCard(Address to, const std::byte* pinned, int64_t bytes) const {
  const Libraries& api = handles_->api;
  api.Check(api.cuMemcpyHtoDAsync(to, pinned, bytes, handles_->stream), "copy from the host");
}

void Stream::CopyToHost(std::byte* pinned, Address from, int64_t bytes) const {
  const Libraries& api = handles_->api;
  api.Check(api.cuMemcpyDtoHAsync(pinned, from, bytes, handles_->stream), "copy to the host");
}

void Stream::Synchronize() const {
  handles_->api.Check(handles_->api.cuStreamSynchronize(handles_->stream), "finish its work");
}

Stream::Function Stream::Load(const std::string& cubin) const {
  const Libraries& api = handles_->api;
  CUmodule module = nullptr;
  api.Check(api.cuModuleLoadData(&module, cubin.data()), "load a kernel");
  CUfunction function = nullptr;
  api.Check(api.cuModuleGetFunction(&function, module, "Run"), "load a kernel");
  return reinterpret_cast<Function>(function);
}

void Stream::Launch(Function function, int blocks, int lanes, int threads,
                    std::span<const Word> arguments) const {
  const Libraries& api = handles_->api;
  void* parameter = const_cast<Word*>(arguments.data());
  api.Check(api.cuLaunchKernel(reinterpret_cast<CUfunction>(function), blocks, lanes, 1, threads, 1,
                               1, 0, handles_->stream, &parameter, nullptr),
            "launch a kernel");
}

// cuBLAS takes matrices by columns, so it sees each of ours transposed. It therefore gets the right
// factor first.
void Stream::Multiply(const MatrixProduct& product, Address left, Address right, Address result) {
  const Libraries& api = handles_->api;
  if (handles_->cublas == nullptr) {
    cublasHandle_t cublas = nullptr;
    api.Check(api.cublasCreate(&cublas), "start");
    // Setting the stream resets the workspace, so the order matters.
    api.Check(api.cublasSetStream(cublas, handles_->stream), "start");
    api.Check(api.cublasSetWorkspace(cublas, AsPointer(handles_->workspace), kWorkspaceBytes),
              "start");
    handles_->cublas = cublas;
  }
  const auto [factors, batches, rows, columns, depth, is_left_along, is_right_along] = product;
  const cudaDataType type = factors == DType::kFloat32    ? CUDA_R_32F
                            : factors == DType::kBFloat16 ? CUDA_R_16BF
                                                          : CUDA_R_16F;
  const float one = 1, zero = 0;
  api.Check(
      api.cublasGemmStridedBatchedEx(
          handles_->cublas, is_right_along ? CUBLAS_OP_T : CUBLAS_OP_N,
          is_left_along ? CUBLAS_OP_N : CUBLAS_OP_T, columns, rows, depth, &one, AsPointer(right),
          type, is_right_along ? depth : columns, int64_t{columns} * depth, AsPointer(left), type,
          is_left_along ? depth : rows, int64_t{rows} * depth, &zero, AsPointer(result), CUDA_R_32F,
          columns, int64_t{rows} * columns, batches, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
      "multiply matrices");
}

// In the thread-local mode, other threads may go on using CUDA. One that waits for the whole
// context, as PyTorch can, still makes the capture fail.
Stream::Graph Stream::Capture(absl::FunctionRef<void()> work) const {
  constexpr const char* kAction = "record a graph";
  const Libraries& api = handles_->api;
  CUgraph graph = nullptr;
  const absl::Cleanup destroy = [&] {
    if (graph != nullptr) api.cuGraphDestroy(graph);
  };
  api.Check(api.cuStreamBeginCapture(handles_->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
            kAction);
  CUresult ended = CUDA_SUCCESS;
  {
    const absl::Cleanup end = [&] { ended = api.cuStreamEndCapture(handles_->stream, &graph); };
    work();
  }
  api.Check(ended, kAction);
  CUgraphExec executable = nullptr;
  api.Check(api.cuGraphInstantiateWithFlags(&executable, graph, 0), kAction);
  return reinterpret_cast<Graph>(executable);
}

void Stream::Replay(Graph graph) const {
  const Libraries& api = handles_->api;
  api.Check(api.cuGraphLaunch(reinterpret_cast<CUgraphExec>(graph), handles_->stream),
            "replay a graph");
}

// The driver keeps a graph that is still running until it ends.
void Stream::Destroy(Graph graph) const noexcept {
  handles_->api.cuGraphExecDestroy(reinterpret_cast<CUgraphExec>(graph));
}

}  // namespace tributary::cuda
