#include "base/escaping.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "nlohmann/json.hpp"

namespace tributary {

std::string JsonString(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string WithoutControls(std::string_view text, std::string_view kept) {
  std::string safe;
  safe.reserve(text.size());
  for (const char c : text) {
    if (absl::ascii_iscntrl(c) && !absl::StrContains(kept, c)) {
      safe += absl::CHexEscape({&c, 1});
    } else {
      safe += c;
    }
  }
  return safe;
}

}  // namespace tributary
