#include "base/location.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace tributary {
namespace {

constexpr size_t kContext = 120;  // Bytes shown on each side of the caret.

bool ContinuesCharacter(char byte) { return (byte & 0xC0) == 0x80; }

}  // namespace

std::string Location::ToString() const {
  if (is_layer()) return line->file;
  return absl::StrCat(line->file, ":", line->number, ":", column);
}

const Location& Location::InProgram() const {
  for (const Location* at = this; at != nullptr && at->known(); at = at->caller.get()) {
    if (!at->is_layer() && !at->line->file.starts_with(kLibraryFolder)) return *at;
  }
  return *this;
}

std::string Location::Excerpt(const std::string& label) const {
  const std::string_view text = line->text;
  const size_t caret = std::min<size_t>(std::max(column, 1) - 1, text.size());
  size_t begin = caret - std::min(caret, kContext);
  size_t end = std::min(text.size(), caret + kContext);
  while (begin < caret && ContinuesCharacter(text[begin])) ++begin;
  while (end < text.size() && ContinuesCharacter(text[end])) ++end;

  std::string padding;
  for (const char byte : text.substr(begin, caret - begin)) {
    if (!ContinuesCharacter(byte)) padding += byte == '\t' ? '\t' : ' ';
  }
  return absl::StrCat(text.substr(begin, end - begin), "\n", padding, "^", label.empty() ? "" : " ",
                      label);
}

Location Location::CalledFrom(const std::shared_ptr<const Location>& call, int room) const {
  // Calls inside the library are never shown, so they must not use up the room for the program's.
  const Location* outer = caller.get();
  while (outer != nullptr && outer->known() && outer->line->file.starts_with(kLibraryFolder))
    outer = outer->caller.get();
  if (outer == nullptr || !outer->known()) return {line, column, call};
  return {
      line, column,
      room == 0 ? nullptr : std::make_shared<const Location>(outer->CalledFrom(call, room - 1))};
}

}  // namespace tributary
