#ifndef TRIBUTARY_COMPILER_SCRIPT_SCRIPT_H_
#define TRIBUTARY_COMPILER_SCRIPT_SCRIPT_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/location.h"
#include "compiler/frontend/syntax/lexer.h"
#include "tensor/tensor.h"

namespace tributary::models {
class Model;
}  // namespace tributary::models

// How values that CPython has made reach the compiler. The Python package writes them down as a
// script of steps, and each evaluation replays the script in a new interpreter. Nothing here knows
// about CPython.
namespace tributary::script {

class Replay;

// These count the values, scopes and variables of one script, each from 0.
using ValueId = int;
using ScopeId = int;
using VariableId = int;

// The source of a function: a `def` without its decorators, or a lambda.
struct FunctionSource {
  syntax::Excerpt lines;
  // The bytes of `lines` that a lambda covers.
  std::optional<std::pair<size_t, size_t>> lambda;
  // A function that is only named need not be in the language, unless it is called.
  bool is_only_named = false;
};

using NamedValues = std::vector<std::pair<std::string, ValueId>>;

// A field of a NamedTuple class. `annotation` is an expression in the scope of the class.
struct FieldSource {
  std::string name;
  std::string annotation;
  std::optional<ValueId> default_value;
};

// Writing a step checks nothing. An id must come from an earlier step of the same script.
class Script {
 public:
  using Step = std::function<void(Replay&)>;

  ValueId None();
  ValueId Ellipsis();
  // A weak tensor stands for a Python number, and a scalar of text for a string.
  ValueId Array(Tensor array);
  ValueId Tuple(std::vector<ValueId> items, std::optional<ValueId> record_class);
  ValueId List(std::vector<ValueId> items);
  ValueId Dict(std::vector<ValueId> keys, std::vector<ValueId> values);
  ValueId Model(std::shared_ptr<const models::Model> model);
  // A value with no counterpart in a program. To read it by name is an error with this text.
  ValueId Refusal(std::string reason, std::string help);

  ValueId Builtin(std::string name);
  ValueId Import(std::string path);
  ValueId Op(std::string name);

  // A scope without one around it is that of a module.
  ScopeId Scope(std::optional<ScopeId> enclosing);
  // Several scopes may share a variable, as the closures of one call do.
  VariableId Variable(std::string name);
  void Bind(ScopeId scope, VariableId variable);
  void Assign(VariableId variable, ValueId value);

  // `defaults` and `annotations` are by the name of the parameter, or "return". They take the place
  // of the expressions in the source, which CPython has evaluated.
  ValueId Function(FunctionSource source, ScopeId scope, NamedValues defaults,
                   NamedValues annotations);
  // `members` is a scope with the methods and constants.
  ValueId Class(std::string name, std::vector<FieldSource> fields, ScopeId members,
                const Location& location);
  // Gives `otherwise` for a name that `members` lacks.
  ValueId Module(std::string name, ScopeId members, std::optional<ValueId> otherwise);

  // The steps that compute something happen at this line, and their random draws follow `seed`.
  void MoveTo(Location location, int64_t seed);
  ValueId Call(ValueId callee, std::vector<ValueId> positional, NamedValues keywords);
  ValueId Attribute(ValueId object, std::string name);
  ValueId Item(ValueId object, ValueId index);
  // `op` is spelled as in the source. There is one operand or two.
  ValueId Operator(std::string op, std::vector<ValueId> operands);

  const std::vector<Step>& steps() const { return steps_; }
  // Whether the script has a function of the user's, whose body may name any of the library.
  bool has_functions() const { return has_functions_; }

 private:
  template <typename Make>
  ValueId Add(Make make);
  template <typename Compute>
  ValueId AddComputed(Compute compute);

  std::vector<Step> steps_;
  int values_ = 0;
  int scopes_ = 0;
  int variables_ = 0;
  bool has_functions_ = false;
  Location location_;
  int64_t seed_ = 0;
};

}  // namespace tributary::script

#endif  // TRIBUTARY_COMPILER_SCRIPT_SCRIPT_H_
