#include "executors/cuda/engine.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <tuple>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "executors/cuda/launcher.h"
#include "executors/cuda/plan_cache.h"
#include "executors/cuda/queue.h"

namespace tributary::cuda {
namespace {

bool HasBlock(const List& list) {
  for (const List* rest = &list; rest->size() > 0; rest = &rest->rest()) {
    for (const Leaf& leaf : rest->first()) {
      if (Block::Of(leaf.tensor) != nullptr || HasBlock(leaf.list)) return true;
    }
  }
  return false;
}

bool IsPlainArray(const Tensor& x) {
  return x.defined() && x.is_dense() && x.rank() > 0 && x.size() > 0 && x.dtype() != DType::kString;
}

// The card's copies of arrays on the host. Each holds its array, whose address therefore names it.
class Copies {
 public:
  // `make` returns a tensor of the card's whose block has saved `array`.
  Tensor Find(const Tensor& array, absl::FunctionRef<Tensor()> make) {
    const absl::MutexLock lock(mutex_);
    Copy& copy = copies_[std::tuple(array.data(), array.size(), array.dtype())];
    if (!copy.tensor.defined()) copy.tensor = make();
    copy.is_used = true;
    return Block::Of(copy.tensor)->As(array.spec());
  }

  // Drops those that have not been asked for since the last call.
  void DropUnused() {
    const absl::MutexLock lock(mutex_);
    absl::erase_if(copies_,
                   [](auto& entry) { return !std::exchange(entry.second.is_used, false); });
  }

 private:
  struct Copy {
    Tensor tensor;
    bool is_used = false;
  };

  absl::Mutex mutex_;
  absl::flat_hash_map<std::tuple<const void*, int64_t, DType>, Copy> copies_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace

struct Engine::State {
  State(const Device& device, const JobContext& job)
      : profile(job.profile),
        instrumentation{job.profile != nullptr, job.check_numerics},
        launcher(*device.card, device.most_lanes, job.profile, job.memory) {}

  std::shared_ptr<const Plan> SharedPlan(const plan::Segment& segment,
                                         std::span<const Leaf> registers, bool is_exact) {
    const absl::MutexLock lock(mutex);
    return plans[is_exact].Find(segment, registers, [&] {
      const auto start = std::chrono::steady_clock::now();
      auto plan = std::make_shared<const Plan>(segment, registers,
                                               PlanOptions{instrumentation, is_exact}, queue);
      if (profile) profile->Add({"(planning)", "", 1, std::chrono::steady_clock::now() - start});
      return plan;
    });
  }

  // Lanes look up several plans in each step. So each thread has a cache of its own, and its own
  // count of a plan's users.
  std::shared_ptr<const Plan> PlanOfLane(const Lane& lane, const plan::Segment& segment,
                                         std::span<const Leaf> registers) {
    return thread_plans[lane.thread].Find(segment, registers, [&] {
      const auto own =
          std::make_shared<std::shared_ptr<const Plan>>(SharedPlan(segment, registers, false));
      return std::shared_ptr<const Plan>(own, own->get());
    });
  }

  void ToHost(std::span<Leaf> leaves, bool with_arrays) {
    absl::InlinedVector<Tensor*, 16> tensors;
    for (Leaf& leaf : leaves) {
      if (Block::Of(leaf.tensor) != nullptr && (with_arrays || leaf.tensor.rank() == 0))
        tensors.push_back(&leaf.tensor);
      if (!HasBlock(leaf.list)) continue;
      std::vector<Value> elements;
      for (const List* rest = &leaf.list; rest->size() > 0; rest = &rest->rest())
        ToHost(elements.emplace_back(rest->first()), true);
      leaf.list = List::Of(std::move(elements));
    }
    queue.Fetch(tensors);
  }

  const std::shared_ptr<Profile> profile;
  const plan::Instrumentation instrumentation;
  Launcher launcher;
  Queue queue{launcher};
  Copies values, rows;

  absl::Mutex mutex;
  // Those of the lanes, and then the exact ones.
  std::array<PlanCache, 2> plans ABSL_GUARDED_BY(mutex);
  // The first Start sizes it.
  std::vector<PlanCache> thread_plans;
};

std::shared_ptr<Engine> Engine::For(const Device& device, const JobContext& job) {
  return device.card != nullptr ? std::make_shared<Engine>(device, job) : nullptr;
}

Engine::Engine(const Device& device, const JobContext& job)
    : state_(std::make_unique<State>(device, job)) {}

Engine::~Engine() = default;

void Engine::Start(std::vector<ThreadPool::Task> subrounds, ThreadPool& pool) {
  if (const absl::MutexLock lock(state_->mutex); state_->thread_plans.empty())
    state_->thread_plans.resize(pool.size());
  state_->launcher.lanes().Start(std::move(subrounds), pool);
}

void Engine::ForEachClient(int64_t count, absl::FunctionRef<void(int64_t, Lanes::AwaitTurn)> work,
                           absl::FunctionRef<void(int64_t)> finish) {
  if (Lane::Current() != nullptr)
    return state_->launcher.lanes().ForEachClient(count, work, finish);
  for (int64_t client = 0; client < count; ++client) {
    work(client, [] { return true; });
    finish(client);
  }
}

bool Engine::Run(const plan::Segment& segment, std::span<Leaf> registers) {
  const Lane* const lane = Lane::Current();
  const auto is_dense = [&](const plan::Use& use) {
    return registers[use.source].tensor.is_dense();
  };
  if (lane == nullptr && std::ranges::all_of(segment.inputs, is_dense)) return false;
  for (const int size : segment.sizing_inputs)
    state_->queue.Fetch(std::array{&registers[segment.inputs[size].source].tensor});
  const std::shared_ptr<const Plan> plan = lane != nullptr
                                               ? state_->PlanOfLane(*lane, segment, registers)
                                               : state_->SharedPlan(segment, registers, true);
  plan->Run(registers, state_->queue, state_->profile.get());
  return true;
}

void Engine::Check() { state_->queue.Fetch({}, true); }

void Engine::ToHost(std::span<Leaf> leaves) { state_->ToHost(leaves, true); }

void Engine::ScalarsToHost(std::span<Leaf> leaves) { state_->ToHost(leaves, false); }

void Engine::ToHostAndKeep(std::span<Leaf> leaves) {
  const Tensors before = ToTensors(leaves);
  ToHost(leaves);
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (Block::Of(before[i]) != nullptr && IsPlainArray(leaves[i].tensor))
      state_->values.Find(leaves[i].tensor, [&] { return before[i]; });
  }
}

void Engine::Share(std::span<Leaf> leaves) {
  ScalarsToHost(leaves);
  for (auto& [x, list] : leaves) {
    if (IsPlainArray(x)) x = state_->values.Find(x, [&] { return state_->queue.Adopt(x); });
  }
}

// Rows that nothing else holds have just been read from a disk.
void Engine::ShareRows(std::span<Leaf> leaves) {
  for (auto& [x, list] : leaves) {
    if (IsPlainArray(x) && !x.IsUnique())
      x = state_->rows.Find(x, [&] { return state_->queue.Adopt(x); });
  }
}

void Engine::EndInvocation() { state_->values.DropUnused(); }

}  // namespace tributary::cuda
