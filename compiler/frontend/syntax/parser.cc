#include "compiler/frontend/syntax/parser.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "base/error.h"
#include "compiler/frontend/syntax/expression_parser.h"

namespace tributary::syntax {
namespace {

using Kind = Token::Kind;

class StatementParser : private ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  Body ParseFile() {
    Body body;
    ParseBody(body, false, [this](Suite& suite) {
      while (Peek().kind != Kind::kEnd) ParseStatement(suite);
    });
    return body;
  }

  std::unique_ptr<FunctionDefinition> ParseLoneFunction() {
    if (At("lambda")) return ParseLambdaDefinition();
    if (Peek().kind == Kind::kIndent) Take();
    std::unique_ptr<FunctionDefinition> definition;
    Body around;
    ParseBody(around, false, [&](Suite&) { definition = ParseDefinition(); });
    return definition;
  }

 private:
  // What the statements being parsed belong to.
  struct Context {
    Body* body;
    bool in_function;
    bool in_loop = false;
    absl::flat_hash_set<std::string> outer_names;
  };

  template <typename Parse>
  void ParseBody(Body& body, bool is_function, const Parse& parse) {
    Context context{&body, is_function};
    Context* const outer = std::exchange(context_, &context);
    parse(body.statements);
    context_ = outer;
    absl::flat_hash_set<std::string> seen = std::move(context.outer_names);
    std::erase_if(body.locals,
                  [&seen](const std::string& name) { return !seen.insert(name).second; });
  }

  std::vector<std::string>& locals() { return context_->body->locals; }

  Suite ParseSuite() {
    const auto kept = KeepDepth();
    Deepen();
    Expect(":");
    Suite suite;
    if (Peek().kind != Kind::kNewline) {
      ParseSimpleStatements(suite);
      return suite;
    }
    Take();
    if (Peek().kind != Kind::kIndent) FailExpecting("an indented block");
    Take();
    while (Peek().kind != Kind::kDedent) ParseStatement(suite);
    Take();
    return suite;
  }

  // `match` is a keyword only at the start of a line that opens a block.
  bool AtMatch() const {
    if (Peek().kind != Kind::kName || Peek().text != "match") return false;
    size_t end = 1;
    while (Peek(end).kind != Kind::kNewline && Peek(end).kind != Kind::kEnd) ++end;
    return At(":", end - 1);
  }

  void ParseStatement(Suite& suite) {
    const Location& location = Peek().location;
    if (At("try")) Unsupported("exceptions", "test the condition with if, or stop with assert");
    if (At("with")) Unsupported("'with'", "a program has no files or other resources to manage");
    if (AtMatch()) Unsupported("'match'", "use if and elif");
    if (Accept("if")) {
      suite.push_back({ParseIf(), location});
    } else if (At("for") || At("while")) {
      suite.push_back({ParseLoop(), location});
    } else if (At("def") || At("@")) {
      suite.push_back({ParseDefine(), location});
    } else if (Accept("class")) {
      suite.push_back({ParseClass(), location});
    } else {
      ParseSimpleStatements(suite);
    }
  }

  If ParseIf() {
    const auto kept = KeepDepth();
    Deepen();
    If branch{ParseExpression(), ParseSuite()};
    const Location& location = Peek().location;
    if (Accept("elif")) {
      branch.else_suite.push_back({ParseIf(), location});
    } else if (Accept("else")) {
      branch.else_suite = ParseSuite();
    }
    return branch;
  }

  Loop ParseLoop() {
    Loop loop;
    if (Take().text == "for") {
      loop.target = ParseTargets();
      CollectNames(*loop.target, locals());
      Expect("in");
    }
    loop.source = loop.target ? ParseExpressionList() : ParseExpression();
    const bool outer = std::exchange(context_->in_loop, true);
    loop.body = ParseSuite();
    context_->in_loop = outer;
    if (Accept("else")) loop.else_suite = ParseSuite();
    return loop;
  }

  Define ParseDefine() {
    Expressions decorators;
    while (Accept("@")) {
      decorators.push_back(ParseExpression());
      EndLine();
    }
    if (At("class")) Unsupported("decorated classes", "derive the class from NamedTuple");
    return {std::move(decorators), ParseDefinition()};
  }

  std::unique_ptr<FunctionDefinition> ParseDefinition() {
    Expect("def");
    auto definition = std::make_unique<FunctionDefinition>();
    definition->location = Peek().location;
    locals().push_back(definition->signature.name = ExpectName());
    Expect("(");
    ParseParameters(*definition, ")");
    Expect(")");
    if (Accept("->")) definition->result = ParseExpression();
    ParseBody(definition->body, true, [this](Suite& suite) { suite = ParseSuite(); });
    return definition;
  }

  Class ParseClass() {
    Class definition{ExpectName()};
    locals().push_back(definition.name);
    if (!Accept("(")) Unsupported("plain classes", "derive the class from typing.NamedTuple");
    definition.base = ParseExpression();
    Expect(")");
    ParseBody(definition.body, false, [this](Suite& suite) { suite = ParseSuite(); });
    return definition;
  }

  void EndLine() {
    if (Peek().kind != Kind::kNewline) FailExpecting("the end of the line");
    Take();
  }

  void ParseSimpleStatements(Suite& suite) {
    do {
      ParseSimpleStatement(suite);
    } while (Accept(";") && Peek().kind != Kind::kNewline);
    EndLine();
  }

  void ParseSimpleStatement(Suite& suite) {
    const Location& location = Peek().location;
    if (At("raise")) Unsupported("exceptions", "write assert condition, \"message\"");
    if (At("del")) Unsupported("'del'", "use pop, or build the container without the item");
    if (Accept("pass")) return;
    if (At("break") || At("continue")) {
      if (!context_->in_loop)
        throw Error("syntax", "'", Peek().text, "' is outside a loop").At(location);
      suite.push_back({Jump{Take().text == "break"}, location});
    } else if (Accept("return")) {
      if (!context_->in_function)
        throw Error("syntax", "'return' is outside a function").At(location);
      suite.push_back({Return{AtExpression() ? ParseExpressionList() : nullptr}, location});
    } else if (Accept("assert")) {
      suite.push_back(
          {Assert{ParseExpression(), Accept(",") ? ParseExpression() : nullptr}, location});
    } else if (At("global") || At("nonlocal")) {
      ParseOuterNames();
    } else if (At("import") || At("from")) {
      ParseImports(suite);
    } else if (AtExpression()) {
      suite.push_back(ParseAssignment());
    } else {
      FailExpecting("a statement");
    }
  }

  void ParseOuterNames() {
    const bool global = Take().text == "global";
    do {
      const std::string name = ExpectName();
      if (!context_->in_function) continue;
      context_->outer_names.insert(name);
      if (global) context_->body->globals.insert(name);
    } while (Accept(","));
  }

  std::string ParseModulePath() {
    if (At(".")) Unsupported("relative imports", "import a file beside the program by its name");
    std::string path = ExpectName();
    while (Accept(".")) path += "." + ExpectName();
    return path;
  }

  void ParseImports(Suite& suite) {
    const bool from = Take().text == "from";
    const std::string module = from ? ParseModulePath() : "";
    if (from) Expect("import");
    if (At("*")) Unsupported("'import *'", "name what you import");
    const bool parenthesised = from && Accept("(");
    do {
      const Location& location = Peek().location;
      Import import{from ? module : ParseModulePath()};
      if (from) import.member = ExpectName();
      if (Accept("as")) {
        import.target = ExpectName();
      } else {
        // `import a.b` binds a.
        import.target =
            from ? import.member : import.path = import.path.substr(0, import.path.find('.'));
      }
      locals().push_back(import.target);
      suite.push_back({std::move(import), location});
    } while (Accept(",") && !(parenthesised && At(")")));
    if (parenthesised) Expect(")");
  }

  Statement ParseAssignment() {
    const Location& location = Peek().location;
    ExpressionPtr first = ParseExpressionList();
    const std::string& op = Peek().text;
    const bool augments =
        Peek().kind == Kind::kOperator && op.size() > 1 && op.ends_with('=') && op != ":=";
    if (!augments && !At(":") && !At("=")) return {Evaluate{std::move(first)}, location};
    CollectNames(*first, locals());
    if (!At("=") && first->As<Display>())
      throw Error("syntax", "this needs a single target").At(location);
    if (augments) {
      const Location& at = Take().location;
      return {AugmentedAssign{std::move(first), op.substr(0, op.size() - 1), ParseExpressionList()},
              at};
    }
    if (Accept(":")) {
      return {Declare{std::move(first), ParseExpression(),
                      Accept("=") ? ParseExpressionList() : nullptr},
              location};
    }
    Assign assign{.value = std::move(first)};
    while (Accept("=")) {
      CollectNames(*assign.value, locals());
      assign.targets.push_back(std::exchange(assign.value, ParseExpressionList()));
    }
    return {std::move(assign), location};
  }

  Context* context_ = nullptr;
};

}  // namespace

Body Parse(std::string_view source, const std::string& file) {
  return StatementParser(Tokenize(source, file)).ParseFile();
}

std::unique_ptr<FunctionDefinition> ParseFunction(std::vector<Token> tokens) {
  return StatementParser(std::move(tokens)).ParseLoneFunction();
}

ExpressionPtr ParseExpression(std::vector<Token> tokens) {
  return ExpressionParser(std::move(tokens)).ParseExpression();
}

}  // namespace tributary::syntax
