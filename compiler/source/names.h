#ifndef TRIBUTARY_COMPILER_SOURCE_NAMES_H_
#define TRIBUTARY_COMPILER_SOURCE_NAMES_H_

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"

namespace tributary::source {

// Hands out identifiers that differ from each other, from Python's keywords, and from the names
// that printed code relies on.
class Names {
 public:
  Names();

  // Returns an unused identifier that is as close as possible to `wanted`, which may be any text.
  std::string Fresh(std::string_view wanted);
  // Returns `text` with every character replaced that an identifier cannot have.
  static std::string Identifier(std::string_view text);

 private:
  absl::flat_hash_map<std::string, int> uses_;
};

}  // namespace tributary::source

#endif  // TRIBUTARY_COMPILER_SOURCE_NAMES_H_
