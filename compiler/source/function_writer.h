#ifndef TRIBUTARY_COMPILER_SOURCE_FUNCTION_WRITER_H_
#define TRIBUTARY_COMPILER_SOURCE_FUNCTION_WRITER_H_

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/analysis.h"
#include "compiler/source/code.h"
#include "compiler/source/names.h"

namespace tributary::source {

// The names that are defined at the top level of the file.
struct Globals {
  Names names;
  ir::ExprMap<std::string> functions;                        // The name of each memoized function.
  absl::flat_hash_map<std::string, std::string> parameters;  // The variable of each tb.param.
};

// Writes one lambda in normal form as a `def`. Branches and loops become statements, and the
// functions of intrinsics become inner `def`s. An unnamed value that is used once is written
// inline.
class FunctionWriter {
 public:
  FunctionWriter(const Globals& globals, ir::Expr lambda);

  // The parts of the lambda's parameter, each with its preferred name.
  using Parameters = std::vector<std::pair<std::string, ir::Expr>>;
  // Writes a computation, whose parameters have annotations and exactly the names given.
  std::string Computation(const std::string& name, const Parameters& parameters) &&;
  // Writes a memoized function, which takes and returns flat leaves.
  std::string MemoizedFunction(const std::string& name) &&;

 private:
  struct Pending {
    ir::Expr variable;
    Code code;
    Location location;
  };

  void CountUses(const ir::Expr& lambda);
  void CountUses(const ir::Expr& atom, const ir::Expr& user);

  void Line(const std::string& text);
  // Writes a statement, after writing out any pending values that it has not inlined.
  void Statement(const std::string& text, const Location& location);
  void Flush();
  void Cite(const Location& location);
  // Writes `body` one level further in, or `pass`.
  void Indented(absl::FunctionRef<void()> body);

  std::string NameOf(const ir::Expr& variable, std::string_view otherwise = "");
  Code Leaf(const ir::Expr& leaf);
  std::vector<std::string> Leaves(const ir::Expr& atom);
  // Like Leaves, but hides from the compiler whatever the matching leaf of `type` does not say.
  std::vector<std::string> LeavesAs(const ir::Expr& atom, const ir::Type& type,
                                    bool hides_constants);
  std::string Value(const ir::Expr& atom) { return InContainers(atom.type(), Leaves(atom)); }
  // Assigns a value in containers, or one leaf after another.
  void Unpack(const ir::Expr& pattern, const std::string& value, const Location& location);
  void NameFields(const ir::Expr& pattern, std::string_view field);
  void Assign(const ir::Expr& pattern, const std::vector<std::string>& leaves);

  void Bindings(const ir::Expr& lambda);
  void Bind(const ir::Binding& binding, Code code);
  void Branch(const ir::Expr& pattern, const ir::If& branch, const Location& location);
  void Loop(const ir::Expr& pattern, const ir::While& loop, const Location& location);
  void MemoizedCall(const ir::Binding& binding);
  void Intrinsic(ir::IntrinsicId id, const ir::Binding& binding);
  std::string Private(ir::IntrinsicId id, const ir::Expr& argument);
  std::string Federated(ir::IntrinsicId id, const ir::Expr& argument);
  // Writes an inner function, and returns its name. With an `accumulator`, it has two parameters
  // and returns the containers of that type.
  std::string Define(std::string_view name, const ir::Expr& lambda,
                     const ir::Type* accumulator = nullptr);
  void Body(const ir::Expr& lambda, const Parameters& parameters, const ir::Type& result);

  const Globals& globals_;
  const ir::Expr lambda_;
  Names names_;
  ir::ExprMap<std::string> variables_;
  ir::ExprMap<ir::Expr> homes_;  // The lambda that binds each variable.
  ir::ExprMap<int> uses_;        // A use from an inner lambda counts twice.
  std::vector<Pending> pending_;
  const SourceLine* cited_ = nullptr;
  int indent_ = 0;
  std::string text_;
};

}  // namespace tributary::source

#endif  // TRIBUTARY_COMPILER_SOURCE_FUNCTION_WRITER_H_
