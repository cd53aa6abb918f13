#include "compiler/source/names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace tributary::source {
namespace {

constexpr std::string_view kKeywords =
    "False None True and as assert async await break class continue def del elif else except "
    "finally "
    "for from global if import in is lambda nonlocal not or pass raise return try while with yield";
constexpr std::string_view kReliedOn =
    "_ bool evaluate float initialize int len main print step tb tuple";

}  // namespace

Names::Names() {
  for (const std::string_view name : absl::StrSplit(kReliedOn, ' ')) uses_.emplace(name, 1);
}

std::string Names::Identifier(std::string_view text) {
  std::string name(text);
  std::ranges::replace_if(
      name, [](char c) { return absl::ascii_isascii(c) && !absl::ascii_isalnum(c); }, '_');
  if (name.empty() || absl::ascii_isdigit(name[0])) name.insert(0, "v");
  for (const std::string_view keyword : absl::StrSplit(kKeywords, ' ')) {
    if (name == keyword) name += '_';
  }
  return name;
}

std::string Names::Fresh(std::string_view wanted) {
  const std::string base = Identifier(wanted == "_" ? "" : wanted);
  std::string name = base;
  while (uses_.contains(name)) name = absl::StrCat(base, base == "v" ? "" : "_", ++uses_[base]);
  uses_.emplace(name, 1);
  return name;
}

}  // namespace tributary::source
