#include "data/files/utf8.h"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstdint>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "arrow/util/utf8.h"
#include "base/error.h"

namespace tributary {
namespace {

constexpr size_t kConvertStep = 1 << 16;
constexpr size_t kLongestQuoted = 60;

}  // namespace

absl::StatusOr<std::string> ToUtf8(std::string bytes, const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    return Refused("unknown 'encoding' ", Quoted(encoding),
                   "; names are like windows-1252 and utf-16");
  }
  const absl::Cleanup close = [converter] { iconv_close(converter); };
  std::string text;
  char* in = bytes.data();
  size_t in_left = bytes.size();
  std::array<char, kConvertStep> step;
  for (bool is_last = false; !is_last;) {
    // A call without input gives what the converter has held back.
    is_last = in_left == 0;
    char* out = step.data();
    size_t out_left = step.size();
    if (iconv(converter, is_last ? nullptr : &in, &in_left, &out, &out_left) == SIZE_MAX &&
        errno != E2BIG) {
      return Refused("byte ", in - bytes.data() + 1, " is not ", encoding, "; check 'encoding'");
    }
    text.append(step.data(), out);
  }
  return text;
}

bool IsUtf8(std::string_view text) {
  arrow::util::InitializeUTF8();
  return arrow::util::ValidateUTF8(text);
}

std::string Quoted(std::string_view text) {
  std::string_view shown = text.substr(0, kLongestQuoted);
  if (!IsUtf8(text)) {
    return absl::StrCat("'", absl::CHexEscape(shown), shown == text ? "'" : "...'");
  }
  while (!IsUtf8(shown)) shown.remove_suffix(1);
  return absl::StrCat("'", absl::Utf8SafeCEscape(shown), shown == text ? "'" : "...'");
}

}  // namespace tributary
