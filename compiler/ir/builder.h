#ifndef TRIBUTARY_COMPILER_IR_BUILDER_H_
#define TRIBUTARY_COMPILER_IR_BUILDER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "tensor/dispatch.h"

namespace tributary::ir {

// The most bindings that one builder emits.
inline constexpr int64_t kMaxBindings = 1'000'000;

// An expression as a tensor that ops can be applied to while a Builder exists. A literal is dense.
Tensor ToTensor(const Expr& expr);
// The inverse. A dense tensor becomes a literal.
Expr ToExpr(const Tensor& tensor);

// Writes building blocks in normal form: every op, call, branch and loop is bound to variables in
// a block, and takes only variables, literals, data and structs of those.
//
// A builder is the tracing mode. While it exists, primitives on its thread are recorded instead of
// run, so `ToExpr(g * (1 - y * y))` emits three. It declines other ops, and primitives that a kind
// overrides, and records what those turn into. It folds those on small constants, and reuses
// those that it has emitted before. Outside any scope there is nowhere to bind, so it folds every
// constant and leaves other ops as nested expressions.
class Builder final : private Mode {
 public:
  enum class ScopeKind {
    kFederated,  // A computation.
    kLocal,      // A function that runs at one placement.
    kInline,  // Runs where the enclosing scope does, and at run time's choice: a branch or a loop.
  };

  // A block being written. It may be entered several times before it is closed.
  class Scope {
   public:
    Scope(Builder& builder, ScopeKind kind);

    // Makes this the scope that is emitted to, until the result is destroyed.
    [[nodiscard]] auto Enter() {
      builder_.Push(*this);
      return absl::Cleanup([this] { builder_.Pop(); });
    }

    // A pattern of new variables, visible in this scope.
    Expr Declare(const Type& type, const std::string& name = "");

    // Makes the variables of `pattern`, which are new, visible in this scope.
    void Adopt(const Expr& pattern);

    // A lambda of the bindings so far.
    Expr Close(std::optional<Expr> parameter, const Expr& result);

   private:
    friend class Builder;

    Builder& builder_;
    ScopeKind kind_;
    size_t id_;
    std::vector<Binding> bindings_;
    absl::flat_hash_map<std::tuple<const Op*, std::vector<Expr>, Attributes>, Expr> emitted_ops_;
  };

  const Location& location() const { return location_; }
  // Gives new blocks this location, until the result is destroyed.
  [[nodiscard]] auto At(Location location) {
    return absl::Cleanup([this, outer = std::exchange(location_, std::move(location))]() mutable {
      location_ = std::move(outer);
    });
  }

  // How many differentiations the code being written will go through. Calls keep their custom
  // rules for as long as that is not zero.
  int derivatives() const { return derivatives_; }
  [[nodiscard]] auto WithDerivatives(int count) {
    return absl::Cleanup(
        [this, outer = std::exchange(derivatives_, count)] { derivatives_ = outer; });
  }

  // Names `leaf`, if it is a variable of this builder's that has no name yet.
  void Suggest(const Expr& leaf, std::string_view name);
  // The same, after the variable that it is the derivative of.
  void SuggestDerivative(const Expr& leaf, const Expr& variable);

  bool in_scope() const { return !open_.empty(); }
  // With those of a shared function counted at each call.
  int64_t emitted() const { return emitted_; }
  // How many of them may print.
  int64_t prints() const { return prints_; }
  // False for a variable of a scope that is not entered now.
  bool IsVisible(const Expr& leaf) const;

  // Binds `value` in the current scope, and returns the pattern.
  Expr Emit(const Expr& value, const std::string& name = "");
  // The same, to a pattern of new variables that the caller made.
  void Bind(const Expr& pattern, const Expr& value);
  Expr Call(IntrinsicId id, const Expr& argument, const std::string& name = "");
  // Without promotion: the operands already fit.
  Expr Apply(const Op& op, const std::vector<Expr>& operands, const Attributes& attributes);

  using Body = absl::FunctionRef<Expr(const Expr& parameter)>;
  using Thunk = absl::FunctionRef<Expr()>;
  Expr Function(ScopeKind kind, const Type& parameter, Body body);
  Expr Function(ScopeKind kind, Thunk body);
  Expr Branch(const Tensor& condition, Thunk then_body, Thunk else_body);
  // `state` is a type that covers both `initial` and what `body` returns, but for secrets: if the
  // body makes a part of the state secret, it is traced again.
  Expr Loop(const Type& state, const Expr& initial, Body condition, Body body);

 private:
  Handled Handle(const BoundOp& call) override;
  Tensor Trace(const Op& op, const Tensors& operands, const Attributes& attributes);
  std::optional<Expr> KnownPart(const Op& op, const Expr& ragged) const;

  void Push(Scope& scope);
  void Pop();
  std::optional<Tensor> Fold(const Op& op, const Tensors& operands, const Attributes& attributes);
  Expr Intern(const Tensor& tensor);
  void CheckVisible(const Expr& expr) const;

  std::vector<Scope*> open_;
  std::vector<bool> is_open_;  // By scope id.
  ExprMap<size_t> scope_of_;
  absl::flat_hash_map<std::tuple<DType, bool, std::string>, Expr> scalars_;
  Location location_;
  int64_t emitted_ = 0;
  int64_t prints_ = 0;
  int64_t folded_ = 0;
  int derivatives_ = 0;
  ExprMap<Expr> packed_;  // The op that made each ragged variable.
  ModeGuard guard_{*this};
};

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_BUILDER_H_
