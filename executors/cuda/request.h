#ifndef TRIBUTARY_EXECUTORS_CUDA_REQUEST_H_
#define TRIBUTARY_EXECUTORS_CUDA_REQUEST_H_

#include <optional>
#include <vector>

#include "base/error.h"
#include "executors/cuda/kernels/geometry.h"
#include "tensor/storage/block_cache.h"
#include "tensor/tensor.h"

namespace tributary::cuda {

class Block;
struct Stretch;

// What one lane asks of the card. The lane keeps the blocks alive until it is served.
struct Request {
  // A block, or else a number.
  struct Cell {
    Block* block = nullptr;
    kernels::Word number = 0;
    bool is_written = false;
  };

  // The kernels to launch, with a cell for each of their columns. If this is null, the request is
  // for a copy of each cell's block on the host.
  const Stretch* stretch = nullptr;
  std::vector<Cell, BlockAllocator<Cell>> cells;

  Tensors copies;
  std::optional<Error> failure;
};

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_REQUEST_H_
