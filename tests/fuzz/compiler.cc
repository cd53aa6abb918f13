#include <cstdint>
#include <cstdlib>

#include "compiler/compile.h"
#include "compiler/encoding.h"

// Any bytes are refused, or compile to a program that the verifier accepts.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto program = tributary::Compile({reinterpret_cast<const char*>(data), size}, "p.py");
  if (program.ok() && !tributary::DecodeProgram(tributary::EncodeProgram(*program)).ok())
    std::abort();
  return 0;
}
