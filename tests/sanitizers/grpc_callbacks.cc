// The prebuilt gRPC does not tell ThreadSanitizer that a call's callback comes after the operation
// that it completes. These functions stand in front of its own, and do. They are declared here, so
// that a binary without gRPC need not link it.
#include <sanitizer/tsan_interface.h>

#include <cstddef>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "tests/sanitizers/original.h"

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
struct grpc_call;
struct grpc_op;

namespace {

using Callback = absl::AnyInvocable<void()>;

void* AddressOf(const grpc_call* call) { return const_cast<grpc_call*>(call); }

// Until the acquisition, even the read of what a lambda has captured would seem to be a race.
struct Ordered {
  [[gnu::no_sanitize_thread]] void operator()() {
    __tsan_acquire(call);
    callback();
  }

  void* call;
  Callback callback;
};

Callback InOrder(const grpc_call* call, Callback callback) {
  Callback ordered = Ordered{AddressOf(call), std::move(callback)};
  __tsan_release(AddressOf(call));
  return ordered;
}

}  // namespace

extern "C" int grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t count, void* tag,
                                     void* reserved) {
  static auto* const original = reinterpret_cast<decltype(&grpc_call_start_batch)>(Original());
  __tsan_release(call);
  return original(call, ops, count, tag, reserved);
}

void grpc_call_run_cq_cb(const grpc_call* call, Callback&& callback) {
  static auto* const original = reinterpret_cast<decltype(&grpc_call_run_cq_cb)>(Original());
  original(call, InOrder(call, std::move(callback)));
}

void grpc_call_run_in_event_engine(const grpc_call* call, Callback callback) {
  static auto* const original =
      reinterpret_cast<decltype(&grpc_call_run_in_event_engine)>(Original());
  original(call, InOrder(call, std::move(callback)));
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
