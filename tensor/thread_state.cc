#include "tensor/thread_state.h"

#include <span>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/thread_pool.h"

namespace tributary {

constinit thread_local internal::ThreadState internal::thread_state;

// The state of one thread, for another to run a task in.
class ThreadSnapshot {
 public:
  static ThreadPool::Task Carry(ThreadPool::Task task) {
    ThreadSnapshot snapshot;
    for (const ModeGuard* guard = snapshot.state_.modes; guard != nullptr; guard = guard->below_) {
      if (guard->shared_ && !guard->is_handling_) snapshot.modes_.push_back(guard->shared_);
    }
    snapshot.state_.modes = nullptr;
    return [snapshot = std::move(snapshot), task = std::move(task)]() mutable {
      const absl::Cleanup restore = [own = std::exchange(internal::thread_state, snapshot.state_)] {
        internal::thread_state = own;
      };
      RunUnder(snapshot.modes_, task);
    };
  }

 private:
  static void RunUnder(std::span<const std::shared_ptr<Mode>> modes, ThreadPool::Task& task) {
    if (modes.empty()) return task();
    const ModeGuard guard(modes.back());
    RunUnder(modes.first(modes.size() - 1), task);
  }

  internal::ThreadState state_ = internal::thread_state;
  std::vector<std::shared_ptr<Mode>> modes_;  // From the top down.
};

namespace {

const ThreadPool::Carrier kCarrier(ThreadSnapshot::Carry);

}  // namespace

ModeGuard::ModeGuard(Mode& mode)
    : mode_(mode), below_(std::exchange(internal::thread_state.modes, this)) {}

ModeGuard::ModeGuard(std::shared_ptr<Mode> mode) : ModeGuard(*mode) { shared_ = std::move(mode); }

ModeGuard::~ModeGuard() { internal::thread_state.modes = below_; }

bool HasMode() {
  const ModeGuard* guard = internal::thread_state.modes;
  while (guard != nullptr && guard->is_handling_) guard = guard->below_;
  return guard != nullptr && CurrentOverrides() != Overrides::kAllDisabled;
}

Location LocationOf(Caller caller) {
  if (caller.line() == 0) return {};
  return {std::make_shared<const SourceLine>(caller.file_name(), static_cast<int>(caller.line())),
          static_cast<int>(caller.column())};
}

}  // namespace tributary
