#include <cstdint>
#include <cstdlib>

#include "compiler/encoding.h"
#include "compiler/explain.h"
#include "compiler/source/source.h"

// Any bytes are refused, or are a program that can be explained, and stored again with its digest.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto program = tributary::DecodeProgram({reinterpret_cast<const char*>(data), size});
  if (!program.ok()) return 0;
  tributary::Explain(*program);
  tributary::ToSource(*program).IgnoreError();
  const auto again = tributary::DecodeProgram(tributary::EncodeProgram(*program));
  if (!again.ok() || tributary::Digest(*again) != tributary::Digest(*program)) std::abort();
  return 0;
}
