#include <cstdint>

// GCC reports each basic block through a call that libFuzzer no longer takes. These turn it into
// the counters that libFuzzer does read, one for each hash of a pair of blocks, as in AFL.
namespace {

constexpr uintptr_t kCounters = 1 << 17;
[[gnu::section("__libfuzzer_extra_counters"), gnu::used]] uint8_t counters[kCounters];
uintptr_t previous = 0;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the compiler chooses the names.
extern "C" [[gnu::no_sanitize_address]] void __wrap___sanitizer_cov_trace_pc() {
  const uintptr_t block =
      reinterpret_cast<uintptr_t>(__builtin_return_address(0)) * 0x9E3779B97F4A7C15 >> 40;
  ++counters[(block ^ previous) % kCounters];
  previous = block >> 1;
}
// NOLINTEND(bugprone-reserved-identifier)
