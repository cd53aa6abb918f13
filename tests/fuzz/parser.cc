#include "compiler/frontend/syntax/parser.h"

#include <cstdint>

#include "base/error.h"

// Any bytes are parsed or refused.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view source(reinterpret_cast<const char*>(data), size);
  tributary::Catch(tributary::kRefused, [&] {
    tributary::syntax::Parse(source, "p.py");
  }).IgnoreError();
  return 0;
}
