#ifndef TRIBUTARY_COMPILER_FRONTEND_SYNTAX_EXPRESSION_PARSER_H_
#define TRIBUTARY_COMPILER_FRONTEND_SYNTAX_EXPRESSION_PARSER_H_

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "compiler/frontend/syntax/ast.h"
#include "compiler/frontend/syntax/lexer.h"

namespace tributary::syntax {

// Python's expression grammar, over a cursor that the statement parser shares.
class ExpressionParser {
 public:
  explicit ExpressionParser(std::vector<Token> tokens, int depth = 0)
      : tokens_(std::move(tokens)), depth_(depth) {}

  ExpressionPtr ParseExpression();
  // Parses one expression, or several separated by commas, which make a tuple.
  ExpressionPtr ParseExpressionList();

 protected:
  const Token& Peek(size_t ahead = 0) const;
  const Token& Take();
  // These match operators and keywords.
  bool At(std::string_view text, size_t ahead = 0) const;
  bool Accept(std::string_view text);
  void Expect(std::string_view text);
  std::string ExpectName();
  [[noreturn]] void FailExpecting(std::string_view wanted) const;
  [[noreturn]] void Unsupported(std::string_view what, std::string_view instead) const;

  // Adds a level of nesting, which lasts until the result of the enclosing KeepDepth is destroyed.
  void Deepen();
  [[nodiscard]] auto KeepDepth() {
    return absl::Cleanup([this, depth = depth_] { depth_ = depth; });
  }

  bool AtExpression() const;
  // Parses the targets between `for` and `in`.
  ExpressionPtr ParseTargets();
  // Fills the signature, defaults and annotations, and stops before `end`.
  void ParseParameters(FunctionDefinition& definition, std::string_view end);
  // Appends the names that assigning to `target` binds. Throws if it cannot be assigned to.
  static void CollectNames(const Expression& target, std::vector<std::string>& names);
  std::unique_ptr<FunctionDefinition> ParseLambdaDefinition();

 private:
  using Rule = ExpressionPtr (ExpressionParser::*)();

  ExpressionPtr ParseList(Rule item);
  ExpressionPtr ParseStarredOr(Rule item);
  ExpressionPtr ParseLambda();
  ExpressionPtr ParseOr();
  ExpressionPtr ParseAnd();
  ExpressionPtr ParseLogical(std::string_view keyword, Rule operand);
  ExpressionPtr ParseNot();
  ExpressionPtr ParseComparison();
  ExpressionPtr ParseBitwiseOr() { return ParseBinary(0); }
  ExpressionPtr ParseBinary(int precedence);
  ExpressionPtr ParseUnary();
  ExpressionPtr ParsePrimary();
  ExpressionPtr ParseCall(ExpressionPtr function);
  ExpressionPtr ParseSliceOrExpression();
  ExpressionPtr ParseAtom();
  ExpressionPtr ParseDisplay(std::string_view end);
  ExpressionPtr ParseDict();
  ExpressionPtr ParseComprehension(Comprehension::Kind kind, ExpressionPtr key,
                                   ExpressionPtr element);
  ExpressionPtr ParseStrings();

  std::vector<Token> tokens_;
  size_t next_ = 0;
  int depth_;
};

// A numeric literal's value.
Constant ParseNumber(const Token& token);

// Splits an f-string into text and fields. `depth` is the nesting of the expression around it.
std::vector<FormatString::Part> ParseFormatString(const Token& token, int depth);

}  // namespace tributary::syntax

#endif  // TRIBUTARY_COMPILER_FRONTEND_SYNTAX_EXPRESSION_PARSER_H_
