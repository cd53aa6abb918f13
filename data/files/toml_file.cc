#include "data/files/toml_file.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/files.h"
#include "base/status_macros.h"

namespace tributary {
namespace {

constexpr int64_t kMaxFileBytes = 16 << 20;
// toml++ limits how deeply values nest, but it also recurses once for each part of a dotted key.
constexpr int kMaxKeyParts = 16;
// toml++ searches a list of all tables whenever a key leads into one.
constexpr int kMaxKeys = 50'000;

// Returns the length of the string literal at the start of `text`, including its quotes.
size_t StringLength(std::string_view text) {
  const char quote = text[0];
  const size_t width = text.starts_with(std::string(3, quote)) ? 3 : 1;
  const std::string_view closing = text.substr(0, width);
  size_t at = width;
  while (at < text.size() && !text.substr(at).starts_with(closing))
    at += quote == '"' && text[at] == '\\' ? 2 : 1;
  // A string of several lines may end with one or two quotes of its own.
  return std::min(width == 1 ? at + 1 : text.find_first_not_of(quote, at), text.size());
}

absl::Status CheckKeys(std::string_view text, const std::filesystem::path& path) {
  int parts = 1;
  int keys = 0;
  for (size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (c == '"' || c == '\'') {
      at += StringLength(text.substr(at));
    } else {
      at = c == '#' ? text.find('\n', at) : at + 1;
    }
    keys += c == '.' || c == '=' || c == '[';
    parts = c == '=' || c == ',' || c == '\n' ? 1 : parts + (c == '.');
    if (parts > kMaxKeyParts) {
      return Refused(path.string(), ":", std::ranges::count(text.substr(0, at), '\n') + 1,
                     ": a dotted key has more than the limit of ", kMaxKeyParts, " parts");
    }
    if (keys > kMaxKeys)
      return Refused(path.string(), " has more than the limit of ", kMaxKeys, " keys and lists");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<toml::table> ReadTomlFile(const std::filesystem::path& path) {
  TRIB_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxFileBytes));
  return ParseToml(text, path);
}

absl::StatusOr<toml::table> ParseToml(std::string_view text, const std::filesystem::path& path) {
  TRIB_RETURN_IF_ERROR(CheckKeys(text, path));
  try {
    return toml::parse(text, path.string());
  } catch (const toml::parse_error& error) {
    return Refused(path.string(), ":", error.source().begin.line, ": ", error.description());
  }
}

}  // namespace tributary
