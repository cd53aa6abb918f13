#ifndef TRIBUTARY_EXECUTORS_CUDA_LOWERING_STRETCH_H_
#define TRIBUTARY_EXECUTORS_CUDA_LOWERING_STRETCH_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/location.h"
#include "executors/cpu/routine.h"
#include "executors/cuda/driver/stream.h"

namespace tributary::cuda {

struct KernelLaunch {
  // One of our kernels, or else a product for cuBLAS.
  std::string source;
  std::optional<MatrixProduct> product;
  int blocks = 0, threads = 0;  // For each lane.
  // The kernel's sizes and places, or the places of the product's factors and result.
  std::vector<Word> words;
  std::string name;  // For the profile.
  Location location;
};

// Kernels that run one after another with no work for the host between them, as data. A value is
// named by its slot, among those that one run of the plan holds.
struct Stretch {
  // What each lane puts into a column of the table. The first column is its arena.
  struct Column {
    enum Kind : uint8_t {
      kArena,
      kFlag,
      kLaunch,  // How many guarded launches the lane has had.
      kOperand,
      kNumber,  // The bits of a scalar that the host has.
      kRows,    // The first dimension of an operand.
      kResult,
    };

    Kind kind;
    int slot = -1;
    // The value, if the plan knows it.
    Tensor constant;
  };

  struct Result {
    int slot;
    TensorSpec spec;
    // The operands whose memory it may take over, if nothing else holds them.
    std::vector<int> spares;
  };

  uint64_t id = 0;  // No two stretches of a process have the same.
  std::vector<Column> columns;
  std::vector<Result> results;
  int64_t arena_bytes = 0;
  std::vector<KernelLaunch> launches;

  // One for each launch, once it has been loaded. It belongs to whoever holds the card.
  mutable std::vector<Stream::Function> functions;
};

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_LOWERING_STRETCH_H_
