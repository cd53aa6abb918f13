#include "base/byte_count.h"

#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/spelling.h"

namespace tributary {

std::string FormatBytes(int64_t bytes) {
  if (bytes < 1000) return Count(bytes, "byte");
  constexpr std::array kUnits = {"kB", "MB", "GB", "TB"};
  auto scaled = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  for (; scaled >= 1000 && unit + 1 < kUnits.size(); ++unit) scaled /= 1000;
  return absl::StrFormat("%.1f %s", scaled, kUnits[unit]);
}

std::optional<int64_t> ParseBytes(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  std::string_view rest = lower;
  for (const char* const word : {"bytes", "byte", "b"}) {
    if (absl::ConsumeSuffix(&rest, word)) break;
  }
  const double base = absl::ConsumeSuffix(&rest, "i") ? 1024 : 1000;
  const size_t power = rest.empty() ? 0 : std::string_view("kmgt").find(rest.back()) + 1;
  rest.remove_suffix(power > 0);
  double number = 0;
  // SimpleAtod reads hexadecimal numbers too.
  if (absl::StrContains(rest, 'x') || !absl::SimpleAtod(rest, &number) ||
      (base == 1024 && power == 0))
    return std::nullopt;
  number *= std::pow(base, power);
  if (!(number >= 0 && number < 0x1p62)) return std::nullopt;
  return std::llround(number);
}

}  // namespace tributary
