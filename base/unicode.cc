#include "base/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"

namespace tributary {
namespace {

// Text that is not UTF-8 stays as it is.
std::string Mapped(std::string_view text, int options) {
  utf8proc_uint8_t* mapped = nullptr;
  const absl::Cleanup release = [&mapped] { std::free(mapped); };
  const utf8proc_ssize_t size = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &mapped,
      static_cast<utf8proc_option_t>(options | UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  return size < 0 ? std::string(text) : std::string(reinterpret_cast<const char*>(mapped), size);
}

}  // namespace

std::string Composed(std::string_view text) {
  // No character below U+0300 combines with another, and those have only bytes below 0xCC.
  const bool is_plain = std::ranges::all_of(text, [](unsigned char byte) { return byte < 0xCC; });
  return is_plain ? std::string(text) : Mapped(text, 0);
}

std::string WithoutCaseOrSpaces(std::string_view text) {
  std::string folded = Mapped(text, UTF8PROC_CASEFOLD | UTF8PROC_COMPAT | UTF8PROC_IGNORE);
  std::erase_if(folded, absl::ascii_isspace);
  return folded;
}

}  // namespace tributary
