// The prebuilt Abseil does not tell ThreadSanitizer of its locks. These functions stand in front of
// its own, for gRPC as well as for us, and do.
#include <sanitizer/tsan_interface.h>

#include <mutex>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "tests/sanitizers/original.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
void AnnotateIgnoreReadsBegin(const char* file, int line);
void AnnotateIgnoreReadsEnd(const char* file, int line);

// What these libraries allocate and copy is ordered by atomics that the sanitizer cannot see.
const char* __tsan_default_suppressions() {
  return "called_from_lib:libgrpc.so\n"
         "called_from_lib:libgrpc++.so\n"
         "called_from_lib:libarrow.so\n"
         "called_from_lib:libgpr.so\n"
         "called_from_lib:libprotobuf.so\n"
         "called_from_lib:libabsl_cord.so\n"
         "called_from_lib:libabsl_cord_internal.so\n"
         "called_from_lib:libabsl_status.so\n"
         "called_from_lib:libcrypto.so\n"
         "called_from_lib:libssl.so\n"
         "called_from_lib:libdnnl.so\n"
         // These free what gRPC has counted the references to.
         "race:tributary::Uplink::Verifier::~Verifier\n"
         "race:grpc::ProtoBufferWriter::WriteCord\n"
         // These find a callback, before grpc_callbacks.cc can order it.
         "race_top:grpc::internal::CallbackWithSuccessTag::StaticRun\n"
         "race_top:RemoteInvoker\n"
         // A process may exit before gRPC has joined a thread of its own.
         "thread:grpc_core::Thread::Thread\n";
}
const char* __tsan_default_options() { return "halt_on_error=1:atexit_sleep_ms=0"; }
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace {

using absl::synchronization_internal::KernelTimeout;

enum Order { kReleases = 1, kAcquires = 2 };

// Meanwhile Abseil evaluates other threads' conditions, under a lock that seems not to be held.
template <typename Result, typename... Arguments>
Result Call(void* original, int order, absl::Mutex* mutex, Arguments... arguments) {
  struct Scope {
    ~Scope() {
      AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
      if (acquired != nullptr) __tsan_acquire(acquired);
    }
    absl::Mutex* acquired;
  };
  if (order & kReleases) __tsan_release(mutex);
  AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
  const Scope scope{order & kAcquires ? mutex : nullptr};
  return reinterpret_cast<Result (*)(Arguments...)>(original)(arguments...);
}

}  // namespace

#ifdef __SANITIZE_THREAD__
void absl::Mutex::Dtor() {}
#endif

void absl::Mutex::lock() {
  static void* const original = Original();
  Call<void>(original, kAcquires, this, this);
}

void absl::Mutex::unlock() {
  static void* const original = Original();
  Call<void>(original, kReleases, this, this);
}

bool absl::Mutex::LockWhenCommon(const Condition& condition, KernelTimeout timeout, bool write) {
  static void* const original = Original();
  return Call<bool>(original, kAcquires, this, this, &condition, timeout, write);
}

bool absl::Mutex::AwaitCommon(const Condition& condition, KernelTimeout timeout) {
  static void* const original = Original();
  return Call<bool>(original, kReleases | kAcquires, this, this, &condition, timeout);
}

bool absl::CondVar::WaitCommon(Mutex* mutex, KernelTimeout timeout) {
  static void* const original = Original();
  return Call<bool>(original, kReleases | kAcquires, mutex, this, mutex, timeout);
}

// The last owner of a status frees it after the others have let it go.
void absl::status_internal::StatusRep::Unref() const {
  static auto* const original = reinterpret_cast<void (*)(const StatusRep*)>(Original());
  static std::mutex order;
  const std::scoped_lock lock(order);
  original(this);
}
