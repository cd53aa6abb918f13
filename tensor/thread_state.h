#ifndef TRIBUTARY_TENSOR_THREAD_STATE_H_
#define TRIBUTARY_TENSOR_THREAD_STATE_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/location.h"
#include "tensor/kind.h"

// The state that decides where a thread's ops go. A guard sets one part of it, and restores that
// part when it is destroyed. Guards must end in the reverse of the order in which they began. A
// task that is handed to a ThreadPool starts in the state of the thread that handed it over.
namespace tributary {

// Sees each op before any kind does.
class Mode {
 public:
  virtual ~Mode() = default;

  // The mode is off during this call. If it declines it is on again, and so sees the ops that
  // this one is made of.
  virtual Handled Handle(const BoundOp& call) = 0;
};

// Puts a mode on top of this thread's stack.
class ModeGuard {
 public:
  // The mode goes with tasks to other threads, so its Handle must be thread-safe.
  explicit ModeGuard(std::shared_ptr<Mode> mode);
  // The mode stays on this thread, and must outlive the guard.
  explicit ModeGuard(Mode& mode);
  ModeGuard(const ModeGuard&) = delete;
  ~ModeGuard();

 private:
  friend class BoundOp;
  friend class ThreadSnapshot;
  friend bool HasMode();

  Mode& mode_;
  std::shared_ptr<Mode> shared_;
  ModeGuard* below_;
  bool is_handling_ = false;
};

enum class Overrides : uint8_t { kEnabled, kKindsDisabled, kAllDisabled };

namespace internal {

struct ThreadState {
  Overrides overrides = Overrides::kEnabled;
  bool is_recording = true;
  ModeGuard* modes = nullptr;
  Caller caller;
};
extern constinit thread_local ThreadState thread_state;

template <typename T, T ThreadState::* kPart>
class [[nodiscard]] Guard {
 public:
  explicit Guard(T value) : previous_(std::exchange(thread_state.*kPart, value)) {}
  Guard(const Guard&) = delete;
  ~Guard() { thread_state.*kPart = previous_; }

 private:
  T previous_;
};

}  // namespace internal

inline Overrides CurrentOverrides() { return internal::thread_state.overrides; }
// Whether a mode would see the next op.
bool HasMode();

using OverridesGuard = internal::Guard<Overrides, &internal::ThreadState::overrides>;

// Modes still see ops. It leaves kAllDisabled as it is.
struct DisableKinds : OverridesGuard {
  DisableKinds() : OverridesGuard(std::max(CurrentOverrides(), Overrides::kKindsDisabled)) {}
};
struct DisableAll : OverridesGuard {
  DisableAll() : OverridesGuard(Overrides::kAllDisabled) {}
};

// Whether ops on tensors that need gradients are recorded.
inline bool IsRecording() { return internal::thread_state.is_recording; }

using RecordingGuard = internal::Guard<bool, &internal::ThreadState::is_recording>;

struct NoGrad : RecordingGuard {
  NoGrad() : RecordingGuard(false) {}
};

// The line that called the outermost op now running. Its number is zero if there is none.
inline Caller CurrentCaller() { return internal::thread_state.caller; }
// The location is unknown if `caller` has no line number.
Location LocationOf(Caller caller);

using CallerGuard = internal::Guard<Caller, &internal::ThreadState::caller>;

struct CalledFrom : CallerGuard {
  explicit CalledFrom(Caller caller)
      : CallerGuard(CurrentCaller().line() == 0 ? caller : CurrentCaller()) {}
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_THREAD_STATE_H_
