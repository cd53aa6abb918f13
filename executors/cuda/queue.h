#ifndef TRIBUTARY_EXECUTORS_CUDA_QUEUE_H_
#define TRIBUTARY_EXECUTORS_CUDA_QUEUE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "executors/cuda/launcher.h"

namespace tributary::cuda {

// How code asks a job's card for work. In a lane, a call pauses until the lane's group is served.
// On any other thread it is served at once. Methods throw an Error. Thread-safe.
class Queue {
 public:
  explicit Queue(Launcher& launcher) : launcher_(launcher) {}

  // Returns a tensor of the card's with the elements of a dense one.
  Tensor Adopt(const Tensor& dense) const { return Block::Adopt(launcher_.memory(), dense); }

  // Returns the number by which kernels name this op when it fails. It must outlive the queue.
  uint32_t CulpritOf(const plan::Segment::Node& node);

  // Queues the kernels, and puts their results into `slots`. It does not wait for the card.
  void Launch(const Stretch& stretch, std::span<Tensor> slots) const;

  // Replaces those of the tensors that are the card's with dense ones. If that waits for the card,
  // or if it is told to `check`, it throws the failure of any kernel that this lane has launched.
  void Fetch(std::span<Tensor* const> tensors, bool check = false);

 private:
  Tensor ResultFor(const Stretch::Result& result, std::span<Tensor> slots) const;
  Request::Cell CellFor(const Stretch::Column& column, std::span<Tensor> slots) const;
  void Submit(Request& request) const;
  void ThrowFailure(std::span<const int64_t> flag);

  Launcher& launcher_;
  absl::Mutex mutex_;
  absl::flat_hash_map<const plan::Segment::Node*, uint32_t> numbers_ ABSL_GUARDED_BY(mutex_);
  std::vector<const plan::Segment::Node*> culprits_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_QUEUE_H_
