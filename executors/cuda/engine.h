#ifndef TRIBUTARY_EXECUTORS_CUDA_ENGINE_H_
#define TRIBUTARY_EXECUTORS_CUDA_ENGINE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/thread_pool.h"
#include "executors/context.h"
#include "executors/cuda/device.h"
#include "executors/value.h"

namespace tributary::plan {
struct Segment;
}  // namespace tributary::plan

namespace tributary::cuda {

// One job's use of a card: its plans, its memory and its lanes.
//
// A value that has been through it may hold tensors of the card's, which have a spec but no
// elements that the host can read. Such a value must pass through ToHost before any other code
// looks into it. Methods throw an Error. Thread-safe.
class Engine {
 public:
  // Returns null for the CPU. It takes the profile, the numerics check and the memory limit from
  // `job`. The functions that it runs must outlive it.
  static std::shared_ptr<Engine> For(const Device& device, const JobContext& job);

  Engine(const Device& device, const JobContext& job);
  ~Engine();

  // Runs each subround in a lane. See Lanes, for this and the next. Outside a lane, the clients run
  // one after another, as the server's code does.
  void Start(std::vector<ThreadPool::Task> subrounds, ThreadPool& pool);
  void ForEachClient(int64_t count,
                     absl::FunctionRef<void(int64_t, absl::FunctionRef<bool()> await_turn)> work,
                     absl::FunctionRef<void(int64_t)> finish);

  // Runs a segment, or returns false if the CPU should. Outside a lane, the results have the CPU's
  // bits.
  bool Run(const plan::Segment& segment, std::span<Leaf> registers);

  // Throws the failure of any kernel that this lane has launched. A lane must end with it.
  void Check();

  void ToHost(std::span<Leaf> leaves);
  // The same, except for arrays that are not in a list.
  void ScalarsToHost(std::span<Leaf> leaves);
  // Like ToHost, but Share can then find the arrays on the card.
  void ToHostAndKeep(std::span<Leaf> leaves);

  // Replaces arrays by the card's one copy of them, which stays while every invocation uses it. It
  // brings scalars to the host, so that where an op runs does not depend on who computed them.
  void Share(std::span<Leaf> leaves);
  // The same for rows of a dataset that is in memory, whose copies stay as long as there is room.
  void ShareRows(std::span<Leaf> leaves);
  void EndInvocation();

 private:
  struct State;

  const std::unique_ptr<State> state_;
};

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_ENGINE_H_
