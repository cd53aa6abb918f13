#ifndef TRIBUTARY_EXECUTORS_CUDA_FIBRE_H_
#define TRIBUTARY_EXECUTORS_CUDA_FIBRE_H_

#include <cstddef>

#include "absl/functional/any_invocable.h"

namespace tributary {

// Runs a task on a stack of its own, so that the task can pause and let its thread do other work.
// A task stays on one thread. It must not throw, nor pause inside a catch block.
class Fibre {
 public:
  explicit Fibre(size_t stack_bytes);
  Fibre(const Fibre&) = delete;
  // Requires that no task is under way.
  ~Fibre();

  // Sets the next task, once the last one has ended.
  void Assign(absl::AnyInvocable<void()> task) { task_ = std::move(task); }
  // Runs the task until it pauses or ends, and returns whether it has ended.
  bool Resume();
  // The task calls this, and so makes Resume return.
  void Pause();

 private:
  // A stack that is not running, and what the sanitizers need to know of it.
  struct Side {
    void* top = nullptr;
    const void* bottom = nullptr;
    size_t bytes = 0;
    void* races = nullptr;
  };

  [[noreturn]] static void Main(Fibre* self);

  absl::AnyInvocable<void()> task_;
  Side own_, caller_;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_CUDA_FIBRE_H_
