#ifndef TRIBUTARY_EXECUTORS_CUDA_LAUNCHER_H_
#define TRIBUTARY_EXECUTORS_CUDA_LAUNCHER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "executors/cuda/driver/card.h"
#include "executors/cuda/lanes.h"
#include "executors/cuda/lowering/stretch.h"
#include "executors/cuda/memory.h"
#include "executors/cuda/request.h"
#include "tensor/diagnostics.h"
#include "tensor/storage/memory_budget.h"

namespace tributary::cuda {

// Serves one job's requests on a card: it finds memory, copies, and launches. Thread-safe.
//
// If memory runs short, it first drops what the host has too, then serves fewer lanes at once, and
// last moves everything to the host and halves the lanes. None of that changes a result.
class Launcher {
 public:
  // `profile` and `budget` may be null. Copies on the host count against the budget, and the card
  // has a limit of the same size.
  Launcher(Card& card, int most_lanes, std::shared_ptr<Profile> profile,
           std::shared_ptr<MemoryBudget> budget);
  ~Launcher();

  const std::shared_ptr<Memory>& memory() const { return memory_; }
  Lanes& lanes() const { return *lanes_; }

  // It does what Lanes::Server describes, and reports a failure in each request.
  size_t Serve(std::span<Request* const> requests);

 private:
  class Launch;

  void Save(const Card::Hold& hold, std::span<Block* const> blocks);
  void Fetch(const Card::Hold& hold, std::span<Request* const> requests);
  void DestroyGraphs(const Card::Hold& hold);
  // With a profile, it waits for `work` to end on the card, and adds its time.
  void Timed(const Card::Hold& hold, std::string_view name, const Location& location,
             absl::FunctionRef<void()> work) const;

  Card& card_;
  const std::shared_ptr<Profile> profile_;
  const std::shared_ptr<MemoryBudget> budget_;
  const std::shared_ptr<Memory> memory_;
  const std::shared_ptr<Lanes> lanes_;

  // These belong to whoever holds the card.
  uint64_t launches_ = 0;
  int64_t capacity_ = 0;
  // By all that a graph has fixed. A launch that has been seen only once has none yet.
  absl::flat_hash_map<std::vector<Word>, Stream::Graph> graphs_;
};

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_LAUNCHER_H_
