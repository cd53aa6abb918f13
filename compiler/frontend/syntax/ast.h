#ifndef TRIBUTARY_COMPILER_FRONTEND_SYNTAX_AST_H_
#define TRIBUTARY_COMPILER_FRONTEND_SYNTAX_AST_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "base/location.h"
#include "tensor/ops/signature.h"

// The syntax tree of a program. Operators are kept as they are spelled.
namespace tributary::syntax {

struct Expression;
struct Statement;
struct FunctionDefinition;
// Null where a part is optional and absent.
using ExpressionPtr = std::unique_ptr<const Expression>;
using Expressions = std::vector<ExpressionPtr>;
using Suite = std::vector<Statement>;

struct Name {
  std::string id;
};
struct Constant {
  struct None {};
  struct Dots {};
  std::variant<None, Dots, bool, int64_t, double, std::string> value;
};
struct FormatString {
  // A part is either literal `text` or a field to format.
  struct Part {
    std::string text;
    ExpressionPtr value;
    char conversion = 0;  // 'r' or 's', if there is one.
    ExpressionPtr spec;
  };
  std::vector<Part> parts;
};
struct Display {
  bool is_list;
  Expressions items;
};
struct DictDisplay {
  // An item with a null key is `**value`.
  std::vector<std::pair<ExpressionPtr, ExpressionPtr>> items;
};
struct Starred {
  ExpressionPtr value;
};
struct Unary {
  std::string op;
  ExpressionPtr operand;
};
struct Binary {
  std::string op;
  ExpressionPtr left;
  ExpressionPtr right;
};
struct Logical {
  bool is_and;
  ExpressionPtr left;
  ExpressionPtr right;
};
struct Comparison {
  ExpressionPtr first;
  std::vector<std::pair<std::string, ExpressionPtr>> rest;
};
struct Conditional {
  ExpressionPtr condition;
  ExpressionPtr then_value;
  ExpressionPtr else_value;
};
struct Lambda {
  std::unique_ptr<const FunctionDefinition> definition;
};
struct Call {
  ExpressionPtr function;
  Expressions positional;
  // A keyword with an empty name is `**value`.
  std::vector<std::pair<std::string, ExpressionPtr>> keywords;
};
struct Attribute {
  ExpressionPtr object;
  std::string name;
};
struct Subscript {
  ExpressionPtr object;
  ExpressionPtr index;
};
struct Slice {
  ExpressionPtr start;
  ExpressionPtr stop;
  ExpressionPtr step;
};
struct Comprehension {
  enum class Kind { kList, kDict, kGenerator };
  // `for target in source`, or `if source` without a target.
  struct Clause {
    ExpressionPtr target;
    ExpressionPtr source;
  };
  Kind kind;
  ExpressionPtr key;
  ExpressionPtr element;
  std::vector<Clause> clauses;
  std::vector<std::string> locals;
};

struct Expression {
  std::variant<Name, Constant, FormatString, Display, DictDisplay, Starred, Unary, Binary, Logical,
               Comparison, Conditional, Lambda, Call, Attribute, Subscript, Slice, Comprehension>
      kind;
  Location location;

  template <typename Kind>
  const Kind* As() const {
    return std::get_if<Kind>(&kind);
  }
};

// A body with variables of its own.
struct Body {
  Suite statements;
  std::vector<std::string> locals;
  absl::flat_hash_set<std::string> globals;
};

struct FunctionDefinition {
  Signature signature;
  // Both lists have one entry for each parameter.
  Expressions defaults;
  Expressions annotations;
  ExpressionPtr result;
  Body body;
  Location location;
};

struct Evaluate {
  ExpressionPtr value;
};
struct Assign {
  Expressions targets;
  ExpressionPtr value;
};
struct AugmentedAssign {
  ExpressionPtr target;
  std::string op;
  ExpressionPtr value;
};
// `name: annotation`, with or without a value.
struct Declare {
  ExpressionPtr target;
  ExpressionPtr annotation;
  ExpressionPtr value;
};
struct If {
  ExpressionPtr condition;
  Suite then_suite;
  Suite else_suite;
};
// `for target in source`, or `while source` without a target.
struct Loop {
  ExpressionPtr target;
  ExpressionPtr source;
  Suite body;
  Suite else_suite;
};
struct Jump {
  bool is_break;
};
struct Return {
  ExpressionPtr value;
};
struct Assert {
  ExpressionPtr condition;
  ExpressionPtr message;
};
struct Define {
  Expressions decorators;
  std::unique_ptr<const FunctionDefinition> definition;
};
struct Class {
  std::string name;
  ExpressionPtr base;
  Body body;
};
// Binds `target` to the module `path`, or to its `member` if that is not empty.
struct Import {
  std::string path;
  std::string member;
  std::string target;
};

struct Statement {
  std::variant<Evaluate, Assign, AugmentedAssign, Declare, If, Loop, Jump, Return, Assert, Define,
               Class, Import>
      kind;
  Location location;
};

}  // namespace tributary::syntax

#endif  // TRIBUTARY_COMPILER_FRONTEND_SYNTAX_AST_H_
