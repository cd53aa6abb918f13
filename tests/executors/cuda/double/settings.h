#ifndef TRIBUTARY_TESTS_EXECUTORS_CUDA_DOUBLE_SETTINGS_H_
#define TRIBUTARY_TESTS_EXECUTORS_CUDA_DOUBLE_SETTINGS_H_

#include <cstdlib>
#include <functional>
#include <string>

// The test double of a card: three libraries that take the place of NVIDIA's, if LD_LIBRARY_PATH
// has their folder. They compile the real kernels for the host, and run them only at a
// synchronisation. They refuse any call that NVIDIA's manuals do not allow.
//
// These variables of the environment set it up. Each name begins with CARD_DOUBLE_.
//   CARDS   How many cards there are. One by default.
//   NAME    The name of each.
//   MEMORY  Its bytes.
//   LOG     A file that gets a line for each launch, copy and synchronisation.
//   NVRTC   The path of the real NVRTC, which must then accept each kernel for sm_80 and sm_90.
//   PLANT   A fault: "OLD=>NEW" changes the kernels' text, "no sync" drops synchronisations, and
//           "no graphs" makes every capture fail.
namespace card_double {

inline std::string Setting(const std::string& name, const char* otherwise = "") {
  const char* const value = std::getenv(("CARD_DOUBLE_" + name).c_str());
  return value != nullptr ? value : otherwise;
}

}  // namespace card_double

// The driver lends these to cuBLAS.

// Returns the host's view of that much of the card's memory, or null if it is not allocated.
extern "C" void* CardDoubleResolve(const void* address, size_t bytes);
// Returns false if this thread may not use that stream.
extern "C" bool CardDoubleEnqueue(void* stream, const std::string& log, std::function<void()> work);

#endif  // TRIBUTARY_TESTS_EXECUTORS_CUDA_DOUBLE_SETTINGS_H_
