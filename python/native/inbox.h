#ifndef TRIBUTARY_PYTHON_NATIVE_INBOX_H_
#define TRIBUTARY_PYTHON_NATIVE_INBOX_H_

#include <atomic>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "runtime/job/job_spec.h"

namespace tributary::python {

// Connects work in the engine with the Python thread that waits for it. The engine's threads leave
// their events here, so they never wait for the interpreter's lock. Thread-safe.
class Inbox {
 public:
  // The kind is "result", "print" or "notice".
  using Event = std::pair<const char*, std::string>;

  // They must not outlive the inbox.
  JobEvents events() {
    return {.result =
                [this](const std::string& line) {
                  Add("result", line);
                  return absl::OkStatus();
                },
            .print = [this](const std::string& line) { Add("print", line); },
            .notice = [this](const std::string& line) { Add("notice", line); }};
  }

  std::vector<Event> Take() {
    const absl::MutexLock lock(mutex_);
    return std::exchange(events_, {});
  }

  void Cancel() { cancelled_ = true; }
  const std::atomic<bool>& cancelled() const { return cancelled_; }

 private:
  void Add(const char* kind, const std::string& line) {
    const absl::MutexLock lock(mutex_);
    events_.emplace_back(kind, line);
  }

  absl::Mutex mutex_;
  std::vector<Event> events_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> cancelled_ = false;
};

}  // namespace tributary::python

#endif  // TRIBUTARY_PYTHON_NATIVE_INBOX_H_
