#include "base/options.h"

#include "absl/strings/str_cat.h"

namespace tributary {
namespace {

std::string AsKeyword(std::string_view name, std::string_view value) {
  return absl::StrCat(name, value.empty() ? "" : "=", value);
}

OptionSpeller current_speller = AsKeyword;

}  // namespace

std::string Option(std::string_view name, std::string_view value) {
  return current_speller(name, value);
}

void SetOptionSpeller(OptionSpeller speller) { current_speller = speller; }

}  // namespace tributary
