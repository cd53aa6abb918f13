#ifndef TRIBUTARY_COMPILER_FRONTEND_SYNTAX_LEXER_H_
#define TRIBUTARY_COMPILER_FRONTEND_SYNTAX_LEXER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/location.h"

namespace tributary::syntax {

inline constexpr int64_t kMaxSourceBytes = 4 << 20;

struct Token {
  enum class Kind : uint8_t {
    kName,  // Keywords too.
    kNumber,
    kString,        // `text` has its escapes resolved.
    kFormatString,  // `text` is what stands between the quotes.
    kRawFormatString,
    kOperator,
    kNewline,
    kIndent,
    kDedent,
    kEnd,
  };

  Kind kind;
  std::string text;
  Location location;
};

// Splits source into Python's tokens, the last of which is kEnd. The source is UTF-8, with or
// without a byte-order mark, and may use any line ending. Throws error[syntax].
std::vector<Token> Tokenize(std::string_view source, const std::string& file);

// Whole lines of a file, whose other lines need not be in the language.
struct Excerpt {
  std::string text;
  std::string file;
  int first_line = 1;
};

// Tokenizes statements, which may all be indented.
std::vector<Token> Tokenize(const Excerpt& excerpt);
// Tokenizes the expression from byte `begin` up to byte `end`, as if it stood in brackets.
std::vector<Token> TokenizeExpression(const Excerpt& excerpt, size_t begin, size_t end);

// Tokenizes an expression inside an f-string. Every token gets the location of that string.
std::vector<Token> TokenizeField(std::string_view expression, const Location& location);

// Resolves the backslashes of a string literal.
std::string Unescape(std::string_view text, const Location& location);

}  // namespace tributary::syntax

#endif  // TRIBUTARY_COMPILER_FRONTEND_SYNTAX_LEXER_H_
