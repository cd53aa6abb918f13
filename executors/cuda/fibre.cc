#include "executors/cuda/fibre.h"

#include <sys/mman.h>

#include <new>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define TRIB_IF_ASAN(...) __VA_ARGS__
#else
#define TRIB_IF_ASAN(...)
#endif
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define TRIB_IF_TSAN(...) __VA_ARGS__
#else
#define TRIB_IF_TSAN(...)
#endif

// Saves the registers that a callee must preserve, stores the stack's top in `from`, and returns on
// the stack at `to`. A new stack returns into a function, whose argument is `fibre`. swapcontext
// would also make a system call, which takes longer than a lane's whole step.
extern "C" void TributarySwitchStacks(void* fibre, void** from, void* to);
asm(R"(
  .pushsection .text
  .type TributarySwitchStacks, @function
  .globl TributarySwitchStacks
  .hidden TributarySwitchStacks
TributarySwitchStacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rsi)
  mov %rdx, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace tributary {
namespace {

constexpr size_t kGuardBytes = 64 << 10;
constexpr int kSavedRegisters = 6;

}  // namespace

Fibre::Fibre(size_t stack_bytes) {
  void* const memory = mmap(nullptr, kGuardBytes + stack_bytes, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  char* const bottom = static_cast<char*>(memory) + kGuardBytes;
  if (mprotect(bottom, stack_bytes, PROT_READ | PROT_WRITE) != 0) {
    munmap(memory, kGuardBytes + stack_bytes);
    throw std::bad_alloc();
  }
  // Above Main's address is a null one, as its caller's, which also aligns the stack.
  void** const entry = reinterpret_cast<void**>(bottom + stack_bytes) - 2;
  *entry = reinterpret_cast<void*>(&Main);
  own_ = {static_cast<void*>(entry - kSavedRegisters), bottom, stack_bytes};
  TRIB_IF_TSAN(own_.races = __tsan_create_fiber(0));
}

Fibre::~Fibre() {
  TRIB_IF_TSAN(__tsan_destroy_fiber(own_.races));
  TRIB_IF_ASAN(__asan_unpoison_memory_region(own_.bottom, own_.bytes));
  munmap(const_cast<char*>(static_cast<const char*>(own_.bottom)) - kGuardBytes,
         kGuardBytes + own_.bytes);
}

void Fibre::Main(Fibre* self) {
  TRIB_IF_ASAN(
      __sanitizer_finish_switch_fiber(nullptr, &self->caller_.bottom, &self->caller_.bytes));
  while (true) {
    self->task_();
    self->task_ = nullptr;
    self->Pause();
  }
}

bool Fibre::Resume() {
  TRIB_IF_TSAN(caller_.races = __tsan_get_current_fiber(); __tsan_switch_to_fiber(own_.races, 0));
  TRIB_IF_ASAN(void* frames; __sanitizer_start_switch_fiber(&frames, own_.bottom, own_.bytes));
  TributarySwitchStacks(this, &caller_.top, own_.top);
  TRIB_IF_ASAN(__sanitizer_finish_switch_fiber(frames, nullptr, nullptr));
  return task_ == nullptr;
}

void Fibre::Pause() {
  TRIB_IF_TSAN(__tsan_switch_to_fiber(caller_.races, 0));
  TRIB_IF_ASAN(void* frames;
               __sanitizer_start_switch_fiber(&frames, caller_.bottom, caller_.bytes));
  TributarySwitchStacks(this, &own_.top, caller_.top);
  TRIB_IF_ASAN(__sanitizer_finish_switch_fiber(frames, &caller_.bottom, &caller_.bytes));
}

}  // namespace tributary
