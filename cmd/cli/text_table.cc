#include "cmd/cli/text_table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/escaping.h"

namespace tributary {
namespace {

size_t Characters(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string TextTable(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], Characters(WithoutControls(row[i], "")));
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = WithoutControls(row[i], "");
      text.append("  ").append(cell).append(widths[i] - Characters(cell), ' ');
    }
    absl::StripTrailingAsciiWhitespace(&text);
    text += '\n';
  }
  return text;
}

}  // namespace tributary
