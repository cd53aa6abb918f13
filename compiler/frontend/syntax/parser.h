#ifndef TRIBUTARY_COMPILER_FRONTEND_SYNTAX_PARSER_H_
#define TRIBUTARY_COMPILER_FRONTEND_SYNTAX_PARSER_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/syntax/ast.h"
#include "compiler/frontend/syntax/lexer.h"

namespace tributary::syntax {

// How deep statements and expressions may nest. Each operator of a chain counts as a level.
inline constexpr int kMaxNesting = 400;

// Parses a file. Throws error[syntax] on what is not Python, and error[unsupported] on Python that
// the language leaves out.
Body Parse(std::string_view source, const std::string& file);

// Parses one `def` without its decorators, or one lambda.
std::unique_ptr<FunctionDefinition> ParseFunction(std::vector<Token> tokens);
ExpressionPtr ParseExpression(std::vector<Token> tokens);

}  // namespace tributary::syntax

#endif  // TRIBUTARY_COMPILER_FRONTEND_SYNTAX_PARSER_H_
