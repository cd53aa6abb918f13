#include "data/files/text_file.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "data/files/unpack.h"
#include "data/files/utf8.h"

namespace tributary {
namespace {

// The mark of UTF-32LE starts with that of UTF-16LE, so it comes first. UTF-8 needs no converting.
constexpr std::pair<std::string_view, std::string_view> kByteOrderMarks[] = {
    {"\xEF\xBB\xBF", ""},
    {{"\xFF\xFE\0\0", 4}, "UTF-32LE"},
    {{"\0\0\xFE\xFF", 4}, "UTF-32BE"},
    {"\xFF\xFE", "UTF-16LE"},
    {"\xFE\xFF", "UTF-16BE"}};

}  // namespace

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path, std::string encoding) {
  TRIB_ASSIGN_OR_RETURN(std::string text, ReadBytes(path));
  const auto* const marked = std::ranges::find_if(
      kByteOrderMarks, [&text](const auto& mark) { return text.starts_with(mark.first); });
  if (marked != std::end(kByteOrderMarks)) encoding = marked->second;
  if (!encoding.empty()) {
    absl::StatusOr<std::string> converted = ToUtf8(std::move(text), encoding);
    if (!converted.ok()) return Annotate(converted.status(), path.string());
    text = *std::move(converted);
  }
  if (const std::string_view mark = kByteOrderMarks[0].first; text.starts_with(mark))
    text.erase(0, mark.size());
  return text;
}

}  // namespace tributary
