#include "tensor/ops/signature.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tributary {
namespace {

// Removes and returns what follows `mark`, if it is there.
std::optional<std::string> TakeAfter(std::string_view& text, char mark) {
  const size_t at = text.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  std::string after(absl::StripAsciiWhitespace(text.substr(at + 1)));
  text = absl::StripAsciiWhitespace(text.substr(0, at));
  return after;
}

}  // namespace

Signature Signature::Parse(std::string_view declaration) {
  declaration.remove_suffix(1);
  const std::string list = TakeAfter(declaration, '(').value();
  Signature signature{std::string(declaration)};
  Passing passing = Passing::kEither;
  for (std::string_view text : absl::StrSplit(list, ", ", absl::SkipEmpty())) {
    if (text == "/") {
      for (Parameter& earlier : signature.parameters) earlier.passing = Passing::kPositionalOnly;
      continue;
    }
    Parameter parameter{.passing = passing};
    if (absl::ConsumePrefix(&text, "**")) {
      parameter.passing = Passing::kDoubleStar;
    } else if (absl::ConsumePrefix(&text, "*")) {
      parameter.passing = Passing::kStar;
      passing = Passing::kKeywordOnly;
    }
    parameter.default_text = TakeAfter(text, '=');
    parameter.annotation = TakeAfter(text, ':').value_or("");
    parameter.name = text;
    if (!text.empty()) signature.parameters.push_back(std::move(parameter));
  }
  return signature;
}

std::string Signature::ToString() const {
  std::vector<std::string> parts;
  Passing previous = Passing::kEither;
  for (const Parameter& parameter : parameters) {
    const Passing passing = parameter.passing;
    if (previous == Passing::kPositionalOnly && passing != previous) parts.emplace_back("/");
    if (passing == Passing::kKeywordOnly && previous < Passing::kStar) parts.emplace_back("*");
    const char* stars = passing == Passing::kStar         ? "*"
                        : passing == Passing::kDoubleStar ? "**"
                                                          : "";
    parts.push_back(absl::StrCat(stars, parameter.name, parameter.default_text ? "=" : "",
                                 parameter.default_text.value_or("")));
    previous = passing;
  }
  if (previous == Passing::kPositionalOnly) parts.emplace_back("/");
  return absl::StrCat(name, "(", absl::StrJoin(parts, ", "), ")");
}

}  // namespace tributary
