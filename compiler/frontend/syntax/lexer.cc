#include "compiler/frontend/syntax/lexer.h"

#include <array>
#include <charconv>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "utf8_validity.h"

namespace tributary::syntax {
namespace {

using Kind = Token::Kind;

// The longest operators come first, so that the first match is the right one.
constexpr auto kOperators = std::to_array<std::string_view>(
    {"**=", "//=", ">>=", "<<=", "...", "**", "//", ">>", "<<", "<=", ">=", "==",
     "!=",  "->",  ":=",  "+=",  "-=",  "*=", "/=", "%=", "@=", "&=", "|=", "^=",
     "+",   "-",   "*",   "/",   "%",   "@",  "&",  "|",  "^",  "~",  "<",  ">",
     "(",   ")",   "[",   "]",   "{",   "}",  ",",  ":",  ".",  ";",  "="});
constexpr std::string_view kOpening = "([{";
constexpr std::string_view kClosing = ")]}";

// A name may contain letters beyond ASCII. The Unicode blocks that hold typographic quotes, dashes,
// spaces and mathematical signs are excluded, since those are usually pasted in by mistake.
bool StartsNameCharacter(std::string_view text) {
  if (text.empty() || text[0] == '\xE2' || (text[0] == '\xC2' && !text.starts_with("µ")))
    return false;
  return absl::ascii_isalnum(text[0]) || text[0] == '_' || !absl::ascii_isascii(text[0]);
}

class Lexer {
 public:
  Lexer(std::string text, const std::string& file, int first_line = 1) : text_(std::move(text)) {
    if (text_.size() > kMaxSourceBytes) throw Error("limit", file, " is larger than 4 MiB");
    for (const std::string_view line : absl::StrSplit(text_, '\n')) {
      lines_.push_back(std::make_shared<SourceLine>(file, first_line++, std::string(line)));
      if (!utf8_range::IsStructurallyValid(line) || absl::StrContains(line, '\0')) {
        throw Error("syntax", file, ":", lines_.back()->number, " is not UTF-8 text")
            .Help("save the file as UTF-8");
      }
    }
  }

  std::vector<Token> Run() && {
    while (at_ < text_.size()) {
      if (at_ == line_start_ && brackets_.empty() && !continued_) Indentation();
      continued_ = false;
      Next();
    }
    if (!brackets_.empty()) Fail(brackets_.back().second, "this bracket is never closed");
    EndStatement();
    for (; indents_.size() > 1; indents_.pop_back()) Add(Kind::kDedent, "", Here());
    Add(Kind::kEnd, "", Here());
    return std::move(tokens_);
  }

  std::vector<Token> RunEnclosed(size_t begin, size_t end) && {
    text_.resize(std::min(end, text_.size()));
    Advance(begin);
    brackets_.emplace_back('(', Here());
    while (at_ < text_.size()) Next();
    Add(Kind::kEnd, "", Here());
    return std::move(tokens_);
  }

 private:
  template <typename... Parts>
  [[noreturn]] static void Fail(const Location& location, const Parts&... message) {
    throw Error("syntax", message...).At(location);
  }

  std::string_view Rest() const { return std::string_view(text_).substr(at_); }
  char Peek(size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  Location Here() const { return {lines_[line_], static_cast<int>(at_ - line_start_) + 1}; }

  void Advance(size_t count = 1) {
    for (; count > 0 && at_ < text_.size(); --count) {
      if (text_[at_++] != '\n') continue;
      ++line_;
      line_start_ = at_;
    }
  }

  void Add(Kind kind, std::string_view text, Location location) {
    tokens_.push_back({kind, std::string(text), std::move(location)});
  }

  void EndStatement() {
    if (!tokens_.empty() && tokens_.back().kind != Kind::kNewline) Add(Kind::kNewline, "", Here());
  }

  void Indentation() {
    int width = 0;
    for (; Peek() == ' ' || Peek() == '\t' || Peek() == '\f'; Advance()) {
      width = Peek() == '\t' ? width / 8 * 8 + 8 : width + (Peek() == ' ');
    }
    if (Peek() == '\n' || Peek() == '#' || Peek() == '\0') return;
    const std::string_view spelled = std::string_view(text_).substr(line_start_, at_ - line_start_);
    if (width > indents_.back().first) {
      indents_.emplace_back(width, spelled.size());
      Add(Kind::kIndent, "", Here());
    }
    for (; width < indents_.back().first; indents_.pop_back()) Add(Kind::kDedent, "", Here());
    if (width != indents_.back().first) Fail(Here(), "this indentation matches no enclosing block");
    if (width > 0 && spelled.size() != indents_.back().second)
      Fail(Here(), "this indentation mixes tabs and spaces");
  }

  void Next() {
    const char c = Peek();
    if (c == '#') {
      while (Peek() != '\n' && Peek() != '\0') Advance();
    } else if (c == '\n') {
      if (brackets_.empty()) EndStatement();
      Advance();
    } else if (c == '\\' && Peek(1) == '\n') {
      Advance(2);
      continued_ = true;
    } else if (c == ' ' || c == '\t' || c == '\f' || c == '\0') {
      Advance();
    } else if (absl::ascii_isdigit(c) || (c == '.' && absl::ascii_isdigit(Peek(1)))) {
      Number();
    } else if (c == '"' || c == '\'' || StartsNameCharacter(Rest())) {
      NameOrString();
    } else {
      Operator();
    }
  }

  void Number() {
    const Location location = Here();
    const size_t begin = at_;
    const bool hexadecimal = absl::StartsWithIgnoreCase(Rest(), "0x");
    while (absl::ascii_isalnum(Peek()) || Peek() == '_' || Peek() == '.') {
      const bool exponent = !hexadecimal && absl::ascii_tolower(Peek()) == 'e';
      Advance(exponent && (Peek(1) == '+' || Peek(1) == '-') ? 2 : 1);
    }
    Add(Kind::kNumber, std::string_view(text_).substr(begin, at_ - begin), location);
  }

  void NameOrString() {
    const Location location = Here();
    const size_t begin = at_;
    while (StartsNameCharacter(Rest())) Advance(Rest().starts_with("µ") ? 2 : 1);
    const std::string_view name = std::string_view(text_).substr(begin, at_ - begin);
    const bool is_prefix = name.size() <= 2 && name.find_first_not_of("rRfFuUbB") == name.npos;
    if (!is_prefix || (Peek() != '"' && Peek() != '\'')) return Add(Kind::kName, name, location);

    const auto has = [name](const char* letters) {
      return name.find_first_of(letters) != name.npos;
    };
    if (has("bB")) Fail(location, "there are no byte strings; use a string or an array of uint8");
    const std::string_view body = Quoted(location);
    if (has("fF"))
      return Add(has("rR") ? Kind::kRawFormatString : Kind::kFormatString, body, location);
    Add(Kind::kString, has("rR") ? std::string(body) : Unescape(body, location), location);
  }

  std::string_view Quoted(const Location& location) {
    const std::string quote(Peek(1) == Peek() && Peek(2) == Peek() ? 3 : 1, Peek());
    Advance(quote.size());
    const size_t begin = at_;
    while (!Rest().starts_with(quote)) {
      if (at_ == text_.size() || (Peek() == '\n' && quote.size() == 1)) {
        Fail(location, "this string is never closed");
      }
      Advance(Peek() == '\\' ? 2 : 1);
    }
    const std::string_view body = std::string_view(text_).substr(begin, at_ - begin);
    Advance(quote.size());
    return body;
  }

  void Operator() {
    const auto found =
        std::ranges::find_if(kOperators, [this](auto op) { return Rest().starts_with(op); });
    if (found == kOperators.end()) {
      Fail(Here(), absl::ascii_isascii(Peek())
                       ? "this character has no meaning here"
                       : "this character is not Python; retype it in plain ASCII");
    }
    if (const size_t opening = kOpening.find(Peek()); opening != kOpening.npos) {
      brackets_.emplace_back(kClosing[opening], Here());
    } else if (absl::StrContains(kClosing, Peek())) {
      if (brackets_.empty() || brackets_.back().first != Peek()) {
        Fail(Here(), "this '", *found, "' closes no matching bracket");
      }
      brackets_.pop_back();
    }
    Add(Kind::kOperator, *found, Here());
    Advance(found->size());
  }

  std::string text_;
  std::vector<std::shared_ptr<const SourceLine>> lines_;
  size_t at_ = 0;
  size_t line_ = 0;
  size_t line_start_ = 0;
  bool continued_ = false;
  std::vector<std::pair<int, size_t>> indents_ = {{0, 0}};  // Width, and characters.
  std::vector<std::pair<char, Location>> brackets_;
  std::vector<Token> tokens_;
};

// Removes a numeric escape from the front of `text`, and returns its character in UTF-8.
std::string TakeCodePoint(std::string_view& text, const Location& location) {
  const bool octal = absl::ascii_isdigit(text[0]);
  const size_t digits = octal ? 3 : text[0] == 'x' ? 2 : text[0] == 'u' ? 4 : 8;
  if (!octal) text.remove_prefix(1);
  uint32_t code = 0;
  const std::string_view number = text.substr(0, digits);
  const size_t read =
      std::from_chars(number.begin(), number.end(), code, octal ? 8 : 16).ptr - number.begin();
  std::string character;
  if ((!octal && read != digits) ||
      !absl::CUnescape(absl::StrFormat("\\U%08x", code), &character)) {
    throw Error("syntax", "this string has an escape that names no character").At(location);
  }
  text.remove_prefix(read);
  return character;
}

}  // namespace

std::string Unescape(std::string_view text, const Location& location) {
  constexpr std::string_view kLetters = "\\'\"abfnrtv";
  constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
  std::string result;
  while (!text.empty()) {
    const char c = text[0];
    text.remove_prefix(1);
    if (c != '\\' || text.empty()) {
      result += c;
      continue;
    }
    if (absl::StrContains("xuU01234567", text[0])) {
      result += TakeCodePoint(text, location);
    } else if (text[0] == 'N') {
      throw Error("syntax", "characters cannot be escaped by name; use \\u").At(location);
    } else if (const size_t known = kLetters.find(text[0]); known != kLetters.npos) {
      result += kMeanings[known];
      text.remove_prefix(1);
    } else if (!absl::ConsumePrefix(&text, "\n")) {
      result += c;
    }
  }
  return result;
}

std::vector<Token> Tokenize(std::string_view source, const std::string& file) {
  absl::ConsumePrefix(&source, "\xEF\xBB\xBF");
  return Lexer(absl::StrReplaceAll(source, {{"\r\n", "\n"}, {"\r", "\n"}}), file).Run();
}

std::vector<Token> Tokenize(const Excerpt& excerpt) {
  return Lexer(excerpt.text, excerpt.file, excerpt.first_line).Run();
}

std::vector<Token> TokenizeExpression(const Excerpt& excerpt, size_t begin, size_t end) {
  return Lexer(excerpt.text, excerpt.file, excerpt.first_line).RunEnclosed(begin, end);
}

std::vector<Token> TokenizeField(std::string_view expression, const Location& location) {
  std::vector<Token> tokens;
  try {
    tokens = Lexer(absl::StrCat("(", expression, ")"), location.line->file).Run();
  } catch (const Error& error) {
    throw Error("syntax", "in this f-string: ", error.what()).At(location);
  }
  for (Token& token : tokens) token.location = location;
  return tokens;
}

}  // namespace tributary::syntax
