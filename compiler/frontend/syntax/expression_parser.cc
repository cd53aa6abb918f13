#include "compiler/frontend/syntax/expression_parser.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "compiler/frontend/syntax/parser.h"

namespace tributary::syntax {
namespace {

using Kind = Token::Kind;

constexpr auto kKeywords = std::to_array<std::string_view>(
    {"False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
     "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
     "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
     "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"});

bool IsIdentifier(const Token& token) {
  return token.kind == Kind::kName && std::ranges::count(kKeywords, token.text) == 0;
}

bool IsString(const Token& token) {
  return token.kind >= Kind::kString && token.kind <= Kind::kRawFormatString;
}

// Returns -1 for a token that is not a binary operator.
int Precedence(const Token& token) {
  constexpr auto kLevels = std::to_array<std::pair<std::string_view, int>>({{"|", 0},
                                                                            {"^", 1},
                                                                            {"&", 2},
                                                                            {"<<", 3},
                                                                            {">>", 3},
                                                                            {"+", 4},
                                                                            {"-", 4},
                                                                            {"*", 5},
                                                                            {"/", 5},
                                                                            {"//", 5},
                                                                            {"%", 5},
                                                                            {"@", 5}});
  for (const auto& [op, level] : kLevels) {
    if (token.kind == Kind::kOperator && token.text == op) return level;
  }
  return -1;
}

template <typename Node>
ExpressionPtr Make(Node node, const Location& location) {
  return std::make_unique<Expression>(std::move(node), location);
}

}  // namespace

const Token& ExpressionParser::Peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& ExpressionParser::Take() {
  const Token& token = Peek();
  ++next_;
  return token;
}

bool ExpressionParser::At(std::string_view text, size_t ahead) const {
  const Token& token = Peek(ahead);
  return (token.kind == Kind::kOperator || token.kind == Kind::kName) && token.text == text;
}

bool ExpressionParser::Accept(std::string_view text) {
  if (!At(text)) return false;
  Take();
  return true;
}

void ExpressionParser::Expect(std::string_view text) {
  if (!Accept(text)) FailExpecting(absl::StrCat("'", text, "'"));
}

std::string ExpressionParser::ExpectName() {
  if (!IsIdentifier(Peek())) FailExpecting("a name");
  return Take().text;
}

void ExpressionParser::FailExpecting(std::string_view wanted) const {
  const Token& token = Peek();
  if (At(":=")) Unsupported("':='", "assign in a statement of its own");
  if (At("yield")) Unsupported("'yield'", "return a list");
  if (At("await") || At("async")) Unsupported("asynchronous code", "call the function directly");
  const std::string found = token.kind == Kind::kNewline  ? "the end of the line"
                            : token.kind == Kind::kIndent ? "an indented line"
                            : token.kind >= Kind::kDedent ? "the end of the block"
                            : IsString(token)             ? "a string"
                                                          : "'" + token.text + "'";
  throw Error("syntax", "expected ", wanted, ", but found ", found).At(token.location);
}

void ExpressionParser::Unsupported(std::string_view what, std::string_view instead) const {
  throw Error("unsupported", "the language does not have ", what).At(Peek().location).Help(instead);
}

void ExpressionParser::Deepen() {
  if (++depth_ <= kMaxNesting) return;
  throw Error("limit", "this nests more than ", kMaxNesting, " levels deep")
      .At(Peek().location)
      .Help("give parts of it names");
}

bool ExpressionParser::AtExpression() const {
  const auto at = [this](std::string_view text) { return At(text); };
  return IsIdentifier(Peek()) || Peek().kind == Kind::kNumber || IsString(Peek()) ||
         std::ranges::any_of(std::array{"(", "[", "{", "-", "+", "~", "*", "...", "not", "lambda",
                                        "None", "True", "False"},
                             at);
}

ExpressionPtr ExpressionParser::ParseStarredOr(Rule item) {
  if (!At("*")) return (this->*item)();
  const Location& location = Take().location;
  return Make(Starred{ParseBitwiseOr()}, location);
}

ExpressionPtr ExpressionParser::ParseList(Rule item) {
  const Location& location = Peek().location;
  ExpressionPtr first = ParseStarredOr(item);
  if (!At(",")) return first;
  Display tuple{false};
  tuple.items.push_back(std::move(first));
  while (Accept(",") &&
         (AtExpression() || (item == &ExpressionParser::ParseSliceOrExpression && At(":")))) {
    tuple.items.push_back(ParseStarredOr(item));
  }
  return Make(std::move(tuple), location);
}

ExpressionPtr ExpressionParser::ParseExpressionList() {
  return ParseList(&ExpressionParser::ParseExpression);
}

ExpressionPtr ExpressionParser::ParseTargets() {
  return ParseList(&ExpressionParser::ParseBitwiseOr);
}

ExpressionPtr ExpressionParser::ParseExpression() {
  const auto kept = KeepDepth();
  Deepen();
  if (At("lambda")) return ParseLambda();
  ExpressionPtr value = ParseOr();
  if (!At("if")) return value;
  const Location& location = Take().location;
  ExpressionPtr condition = ParseOr();
  Expect("else");
  return Make(Conditional{std::move(condition), std::move(value), ParseExpression()}, location);
}

ExpressionPtr ExpressionParser::ParseLambda() {
  const Location& location = Peek().location;
  return Make(Lambda{ParseLambdaDefinition()}, location);
}

std::unique_ptr<FunctionDefinition> ExpressionParser::ParseLambdaDefinition() {
  auto definition = std::make_unique<FunctionDefinition>();
  const Location& location = definition->location = Take().location;
  definition->signature.name = "lambda";
  ParseParameters(*definition, ":");
  Expect(":");
  definition->body.statements.push_back({Return{ParseExpression()}, location});
  return definition;
}

void ExpressionParser::ParseParameters(FunctionDefinition& definition, std::string_view end) {
  using Passing = Signature::Passing;
  std::vector<Signature::Parameter>& parameters = definition.signature.parameters;
  absl::flat_hash_set<std::string> names;
  Passing passing = Passing::kEither;
  for (bool more = true; more && !At(end); more = Accept(",")) {
    const Location& location = Peek().location;
    const auto check = [&](bool holds, const char* rule) {
      if (!holds) throw Error("syntax", rule).At(location);
    };
    check(passing != Passing::kDoubleStar, "no parameter can follow '**'");
    if (Accept("/")) {
      check(passing == Passing::kEither && !parameters.empty(), "'/' is out of place");
      for (Signature::Parameter& earlier : parameters) earlier.passing = Passing::kPositionalOnly;
      continue;
    }
    Signature::Parameter parameter{.passing = passing};
    if (Accept("**")) {
      passing = parameter.passing = Passing::kDoubleStar;
    } else if (Accept("*")) {
      check(passing == Passing::kEither, "there can be only one '*'");
      passing = Passing::kKeywordOnly;
      if (At(",")) continue;
      parameter.passing = Passing::kStar;
    }
    parameter.name = ExpectName();
    check(names.insert(parameter.name).second, "two parameters have this name");
    definition.annotations.push_back(end != ":" && Accept(":") ? ParseExpression() : nullptr);
    const bool collects = parameter.passing == Passing::kStar || passing == Passing::kDoubleStar;
    definition.defaults.push_back(!collects && Accept("=") ? ParseExpression() : nullptr);
    if (definition.defaults.back()) parameter.default_text = "...";
    check(parameter.default_text || passing != Passing::kEither || parameters.empty() ||
              !parameters.back().default_text,
          "a parameter without a default cannot follow one that has one");
    definition.body.locals.push_back(parameter.name);
    parameters.push_back(std::move(parameter));
  }
}

ExpressionPtr ExpressionParser::ParseOr() {
  return ParseLogical("or", &ExpressionParser::ParseAnd);
}
ExpressionPtr ExpressionParser::ParseAnd() {
  return ParseLogical("and", &ExpressionParser::ParseNot);
}

ExpressionPtr ExpressionParser::ParseLogical(std::string_view keyword, Rule operand) {
  const auto kept = KeepDepth();
  ExpressionPtr left = (this->*operand)();
  while (At(keyword)) {
    Deepen();
    const Location& location = Take().location;
    left = Make(Logical{keyword == "and", std::move(left), (this->*operand)()}, location);
  }
  return left;
}

ExpressionPtr ExpressionParser::ParseNot() {
  if (!At("not")) return ParseComparison();
  const auto kept = KeepDepth();
  Deepen();
  const Location& location = Take().location;
  return Make(Unary{"not", ParseNot()}, location);
}

ExpressionPtr ExpressionParser::ParseComparison() {
  const auto kept = KeepDepth();
  Comparison chain{ParseBitwiseOr()};
  const Location& location = Peek().location;
  const auto at = [this](std::string_view text) { return At(text); };
  while (std::ranges::any_of(std::array{"<", ">", "<=", ">=", "==", "!=", "in", "is"}, at) ||
         (At("not") && At("in", 1))) {
    Deepen();
    std::string op = Take().text;
    if (op == "not" || (op == "is" && At("not"))) op += " " + Take().text;
    chain.rest.emplace_back(std::move(op), ParseBitwiseOr());
  }
  return chain.rest.empty() ? std::move(chain.first) : Make(std::move(chain), location);
}

ExpressionPtr ExpressionParser::ParseBinary(int precedence) {
  const auto kept = KeepDepth();
  ExpressionPtr left = ParseUnary();
  while (Precedence(Peek()) >= precedence) {
    Deepen();
    const Token& op = Take();
    left = Make(Binary{op.text, std::move(left), ParseBinary(Precedence(op) + 1)}, op.location);
  }
  return left;
}

ExpressionPtr ExpressionParser::ParseUnary() {
  const auto kept = KeepDepth();
  ExpressionPtr base = At("-") || At("+") || At("~") ? nullptr : ParsePrimary();
  if (base && !At("**")) return base;
  Deepen();
  const Token& op = Take();
  if (base) return Make(Binary{op.text, std::move(base), ParseUnary()}, op.location);
  return Make(Unary{op.text, ParseUnary()}, op.location);
}

ExpressionPtr ExpressionParser::ParsePrimary() {
  const auto kept = KeepDepth();
  const Location& location = Peek().location;
  ExpressionPtr value = ParseAtom();
  while (At("(") || At("[") || At(".")) {
    Deepen();
    if (Accept("(")) {
      value = ParseCall(std::move(value));
    } else if (Accept(".")) {
      value = Make(Attribute{std::move(value), ExpectName()}, location);
    } else {
      Take();
      value =
          Make(Subscript{std::move(value), ParseList(&ExpressionParser::ParseSliceOrExpression)},
               location);
      Expect("]");
    }
  }
  return value;
}

ExpressionPtr ExpressionParser::ParseCall(ExpressionPtr function) {
  const Location location = function->location;
  Call call{std::move(function)};
  for (bool more = true; more && !At(")"); more = Accept(",")) {
    if (Accept("**")) {
      call.keywords.emplace_back("", ParseExpression());
    } else if (At("=", 1)) {
      std::string name = ExpectName();
      Take();
      call.keywords.emplace_back(std::move(name), ParseExpression());
    } else if (At("*")) {
      const Location& star = Take().location;
      call.positional.push_back(Make(Starred{ParseExpression()}, star));
    } else if (!call.keywords.empty()) {
      throw Error("syntax", "a positional argument cannot follow a keyword argument")
          .At(Peek().location);
    } else {
      ExpressionPtr value = ParseExpression();
      call.positional.push_back(
          At("for") ? ParseComprehension(Comprehension::Kind::kGenerator, nullptr, std::move(value))
                    : std::move(value));
    }
  }
  if (!Accept(")")) FailExpecting("',' or ')'");
  return Make(std::move(call), location);
}

ExpressionPtr ExpressionParser::ParseSliceOrExpression() {
  const Location& location = Peek().location;
  const auto optional = [this] { return AtExpression() ? ParseExpression() : nullptr; };
  ExpressionPtr start = At(":") ? nullptr : ParseExpression();
  if (!Accept(":")) return start;
  return Make(Slice{std::move(start), optional(), Accept(":") ? optional() : nullptr}, location);
}

ExpressionPtr ExpressionParser::ParseAtom() {
  const Token& token = Peek();
  if (IsIdentifier(token)) return Make(Name{Take().text}, token.location);
  if (token.kind == Kind::kNumber) return Make(ParseNumber(Take()), token.location);
  if (IsString(token)) return ParseStrings();
  if (Accept("None")) return Make(Constant{Constant::None{}}, token.location);
  if (Accept("...")) return Make(Constant{Constant::Dots{}}, token.location);
  if (Accept("True") || Accept("False"))
    return Make(Constant{token.text == "True"}, token.location);
  if (At("(")) return ParseDisplay(")");
  if (At("[")) return ParseDisplay("]");
  if (At("{")) return ParseDict();
  FailExpecting("an expression");
}

ExpressionPtr ExpressionParser::ParseDisplay(std::string_view end) {
  const Location& location = Take().location;
  Display display{end == "]"};
  bool comma = true;
  for (; comma && !At(end); comma = Accept(",")) {
    display.items.push_back(ParseStarredOr(&ExpressionParser::ParseExpression));
    if (display.items.size() > 1 || !At("for")) continue;
    ExpressionPtr comprehension = ParseComprehension(
        display.is_list ? Comprehension::Kind::kList : Comprehension::Kind::kGenerator, nullptr,
        std::move(display.items[0]));
    Expect(end);
    return comprehension;
  }
  if (!Accept(end)) FailExpecting(absl::StrCat("',' or '", end, "'"));
  if (!display.is_list && display.items.size() == 1 && !comma) return std::move(display.items[0]);
  return Make(std::move(display), location);
}

ExpressionPtr ExpressionParser::ParseDict() {
  const Location& location = Take().location;
  DictDisplay dict;
  for (bool more = true; more && !At("}"); more = Accept(",")) {
    ExpressionPtr key = Accept("**") ? nullptr : ParseExpression();
    if (key && (At(",") || At("}") || At("for"))) Unsupported("sets", "use a tuple or a dict");
    if (key) Expect(":");
    ExpressionPtr value = ParseExpression();
    if (key && dict.items.empty() && At("for")) {
      ExpressionPtr comprehension =
          ParseComprehension(Comprehension::Kind::kDict, std::move(key), std::move(value));
      Expect("}");
      return comprehension;
    }
    dict.items.emplace_back(std::move(key), std::move(value));
  }
  if (!Accept("}")) FailExpecting("',' or '}'");
  return Make(std::move(dict), location);
}

ExpressionPtr ExpressionParser::ParseComprehension(Comprehension::Kind kind, ExpressionPtr key,
                                                   ExpressionPtr element) {
  const auto kept = KeepDepth();
  const Location location = element->location;
  Comprehension comprehension{kind, std::move(key), std::move(element)};
  while (At("for") || At("if")) {
    Deepen();
    ExpressionPtr target = Take().text == "for" ? ParseTargets() : nullptr;
    if (target) {
      CollectNames(*target, comprehension.locals);
      Expect("in");
    }
    comprehension.clauses.push_back({std::move(target), ParseOr()});
  }
  return Make(std::move(comprehension), location);
}

ExpressionPtr ExpressionParser::ParseStrings() {
  const Location& location = Peek().location;
  FormatString joined;
  while (IsString(Peek())) {
    const Token& token = Take();
    if (token.kind == Kind::kString) {
      joined.parts.push_back({token.text});
    } else {
      std::ranges::move(ParseFormatString(token, depth_), std::back_inserter(joined.parts));
    }
  }
  if (joined.parts.size() == 1 && !joined.parts[0].value) {
    return Make(Constant{std::move(joined.parts[0].text)}, location);
  }
  return Make(std::move(joined), location);
}

void ExpressionParser::CollectNames(const Expression& target, std::vector<std::string>& names) {
  if (const auto* name = target.As<Name>()) return names.push_back(name->id);
  if (target.As<Subscript>() || target.As<Attribute>()) return;
  const auto* display = target.As<Display>();
  if (display == nullptr) throw Error("syntax", "this cannot be assigned to").At(target.location);
  int stars = 0;
  for (const ExpressionPtr& item : display->items) {
    const auto* starred = item->As<Starred>();
    if (starred && ++stars > 1)
      throw Error("syntax", "only one target can have a '*'").At(item->location);
    CollectNames(starred ? *starred->value : *item, names);
  }
}

}  // namespace tributary::syntax
