#ifndef TRIBUTARY_COMPILER_PASSES_REWRITER_H_
#define TRIBUTARY_COMPILER_PASSES_REWRITER_H_

#include <optional>

#include "compiler/ir/builder.h"

namespace tributary::ir {

// Says which calls a Rewriter keeps. It inlines all others.
struct Kept {
  bool memoized_functions = true;
  // Calls with custom rules are also kept if the builder says that a differentiation is to come.
  bool custom_rules = false;
  // So are checkpoints.
  bool checkpoints = false;
};

// Writes an expression again through a Builder, which puts it in normal form: calls of lambdas are
// inlined, structs are taken apart, and every variable is new. A pass overrides what it changes.
// Free variables that were never bound stay as they are.
class Rewriter {
 public:
  explicit Rewriter(Builder& builder, Kept kept = {}) : builder_(builder), kept_(kept) {}
  virtual ~Rewriter() = default;

  Expr Rewrite(const Expr& expr);
  // Emits the body of `lambda` in the current scope.
  Expr Inline(const Expr& lambda, const std::optional<Expr>& argument = std::nullopt);
  // From now on, the variables of `pattern` stand for the leaves of `value`.
  void Bind(const Expr& pattern, const Expr& value);

 protected:
  // `argument` is already rewritten. `name` is that of the variable which the call was bound to.
  virtual Expr OnIntrinsic(IntrinsicId id, const Expr& argument, const std::string& name);

  Builder& builder() { return builder_; }

 private:
  Expr RewriteAs(const Expr& expr, const std::string& name);
  Expr RewriteCall(const Call& call, const std::string& name);
  Expr RewriteFunction(const Expr& function);
  Expr Invoke(const Expr& function, const std::optional<Expr>& argument, const std::string& name);

  Builder& builder_;
  const Kept kept_;
  // The call of the memoized function that is being inlined.
  std::shared_ptr<const Location> call_;
  ExprMap<Expr> values_;
  int depth_ = 0;
  int64_t steps_ = 0;
};

// Returns `lambda` in normal form, without the code that cannot affect its result.
Expr Normalize(const Expr& lambda, Kept kept = {});

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_PASSES_REWRITER_H_
