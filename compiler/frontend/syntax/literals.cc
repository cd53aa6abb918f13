#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "compiler/frontend/syntax/expression_parser.h"

namespace tributary::syntax {
namespace {

class FormatStringParser {
 public:
  FormatStringParser(const Token& token, int depth)
      : token_(token), depth_(depth), rest_(token.text) {}

  // Inside a format spec, a '}' ends the parts.
  std::vector<FormatString::Part> Parts(int specs_around) {
    std::vector<FormatString::Part> parts;
    std::string text;
    while (!rest_.empty() && !(specs_around > 0 && rest_[0] == '}')) {
      if (specs_around == 0 && (rest_.starts_with("{{") || rest_.starts_with("}}"))) {
        text += rest_[0];
        rest_.remove_prefix(2);
      } else if (absl::ConsumePrefix(&rest_, "{")) {
        parts.push_back(Literal(std::exchange(text, "")));
        Field(specs_around, parts);
      } else if (rest_[0] == '}') {
        Fail("a single '}' must be written '}}'");
      } else {
        text += rest_[0];
        rest_.remove_prefix(1);
      }
    }
    parts.push_back(Literal(text));
    return parts;
  }

 private:
  [[noreturn]] void Fail(const char* message) const {
    throw Error("syntax", "in this f-string, ", message).At(token_.location);
  }

  FormatString::Part Literal(const std::string& text) const {
    return {token_.kind == Token::Kind::kRawFormatString ? text : Unescape(text, token_.location)};
  }

  // The source of a field's expression: up to a '!', ':' or '}' outside brackets and quotes.
  std::string_view TakeExpression() {
    int brackets = 0;
    char quote = 0;
    size_t size = 0;
    for (; size < rest_.size(); ++size) {
      const char c = rest_[size];
      const bool ends = c == '}' || c == ':' || (c == '!' && !rest_.substr(size).starts_with("!="));
      if (quote != 0) {
        quote = c == quote ? 0 : quote;
      } else if (brackets == 0 && ends) {
        break;
      } else {
        quote = c == '"' || c == '\'' ? c : 0;
        brackets += absl::StrContains("([{", c) - absl::StrContains(")]}", c);
        if (brackets < 0) Fail("a bracket is closed that was not opened");
      }
    }
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  void Field(int specs_around, std::vector<FormatString::Part>& parts) {
    if (specs_around > 1) Fail("fields nest too deeply");
    const std::string_view whole = TakeExpression();
    std::string_view source = absl::StripAsciiWhitespace(whole);
    const bool echoes = absl::ConsumeSuffix(&source, "=");
    if (source.empty()) Fail("a field is empty");
    if (echoes) parts.push_back({std::string(whole)});

    FormatString::Part field;
    field.value =
        ExpressionParser(TokenizeField(source, token_.location), depth_).ParseExpression();
    if (echoes && !rest_.starts_with(":")) field.conversion = 'r';
    if (rest_.starts_with("!r") || rest_.starts_with("!s")) {
      field.conversion = rest_[1];
      rest_.remove_prefix(2);
    }
    if (absl::ConsumePrefix(&rest_, ":")) {
      field.spec =
          std::make_unique<Expression>(FormatString{Parts(specs_around + 1)}, token_.location);
    }
    if (!absl::ConsumePrefix(&rest_, "}")) Fail("a field does not end with '}'");
    parts.push_back(std::move(field));
  }

  const Token& token_;
  const int depth_;
  std::string_view rest_;
};

}  // namespace

Constant ParseNumber(const Token& token) {
  const std::string text = absl::AsciiStrToLower(absl::StrReplaceAll(token.text, {{"_", ""}}));
  std::string_view digits = text;
  const int base = absl::ConsumePrefix(&digits, "0x")   ? 16
                   : absl::ConsumePrefix(&digits, "0o") ? 8
                   : absl::ConsumePrefix(&digits, "0b") ? 2
                                                        : 10;
  if (double real = 0; base == 10 && digits.find_first_of(".e") != digits.npos) {
    if (absl::SimpleAtod(digits, &real)) return {real};
  }
  int64_t integer = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), integer, base);
  if (error == std::errc::result_out_of_range) {
    throw Error("limit", "an int has 64 bits, and ", token.text, " needs more").At(token.location);
  }
  const bool leading_zero = base == 10 && digits[0] == '0' && integer != 0;
  if (error != std::errc() || end != digits.end() || leading_zero) {
    throw Error("syntax", "'", token.text, "' is not a number").At(token.location);
  }
  return {integer};
}

std::vector<FormatString::Part> ParseFormatString(const Token& token, int depth) {
  return FormatStringParser(token, depth).Parts(0);
}

}  // namespace tributary::syntax
