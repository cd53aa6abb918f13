#ifndef TRIBUTARY_TESTS_EXECUTORS_CUDA_DOUBLE_MODULE_H_
#define TRIBUTARY_TESTS_EXECUTORS_CUDA_DOUBLE_MODULE_H_

// What a kernel that has been compiled for the host shares with the double's driver.
namespace card_double {

// Every address of the card's has this bit, so the host crashes if it follows one.
inline constexpr unsigned long long kCardBit = 1ULL << 62;

struct Index {
  unsigned x, y;
};

struct Module {
  Index thread, block;
  unsigned long long blocks_begun;
  // These three throw if the kernel has failed.
  void (*barrier)();
  void (*fail)(const char* cause);
  void (*declare)(unsigned long long address, long long bytes);
};

}  // namespace card_double

#endif  // TRIBUTARY_TESTS_EXECUTORS_CUDA_DOUBLE_MODULE_H_
