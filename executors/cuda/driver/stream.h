#ifndef TRIBUTARY_EXECUTORS_CUDA_DRIVER_STREAM_H_
#define TRIBUTARY_EXECUTORS_CUDA_DRIVER_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "executors/cuda/kernels/geometry.h"
#include "tensor/storage/dtype.h"

namespace tributary::cuda {

using kernels::Word;

// A place in the card's memory, which the host cannot read. Zero is none.
using Address = uint64_t;

// Dense row-major products for cuBLAS. A factor that is `along` has the depth as its last axis.
struct MatrixProduct {
  DType factors;  // The result is float32.
  int batches, rows, columns, depth;
  bool is_left_along, is_right_along;
};

// The calls of the driver and of cuBLAS on one card. All work goes into one queue, in order, and is
// certain to have happened only once Synchronize returns. One thread at a time may use it, between
// Enter and Leave. Methods throw an Error if the card fails.
class Stream {
 public:
  using Function = struct OpaqueFunction*;
  using Graph = struct OpaqueGraph*;

  // Requires the index of a card that ListCards gives. A stream lasts as long as the process, since
  // the driver may be gone before any destructor would run.
  explicit Stream(int card);

  // Leave gives the thread back the context that it had, such as PyTorch's on another card.
  void Enter() const;
  void Leave() const noexcept;

  int64_t CountFreeBytes() const;
  // Returns zero if there is no room.
  Address TryAllocate(int64_t bytes) const;
  // The same for memory that the stream cannot do without.
  Address Allocate(int64_t bytes) const;
  // Waits for the queued work, which may still use that memory.
  void Free(Address address) const;
  // Memory on the host that copies can use while the host goes on.
  std::byte* AllocatePinned(int64_t bytes) const;

  void CopyToCard(Address to, const std::byte* pinned, int64_t bytes) const;
  void CopyToHost(std::byte* pinned, Address from, int64_t bytes) const;
  void Synchronize() const;

  // Returns the kernel named Run of a compiled module.
  Function Load(const std::string& cubin) const;
  // `arguments` are the words of the kernel's one parameter.
  void Launch(Function function, int blocks, int lanes, int threads,
              std::span<const Word> arguments) const;
  void Multiply(const MatrixProduct& product, Address left, Address right, Address result);

  // Records the launches and products of `work`, and runs none of them. Each product must have run
  // once before, so that cuBLAS has loaded its kernel.
  Graph Capture(absl::FunctionRef<void()> work) const;
  void Replay(Graph graph) const;
  void Destroy(Graph graph) const noexcept;

 private:
  struct Handles;

  Handles* handles_;
};

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_DRIVER_STREAM_H_
