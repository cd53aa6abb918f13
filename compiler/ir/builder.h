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

// Wraps an expression as a tensor, to which ops can be applied while a Builder exists. A literal
// becomes a dense tensor.
Tensor ToTensor(const Expr& expr);
// The inverse of ToTensor. A dense tensor becomes a literal.
Expr ToExpr(const Tensor& tensor);

// Writes building blocks in normal form: every op, call, branch and loop is bound to variables in
// a block, and takes only variables, literals, data and structs of those.
//
// A builder is also the tracing mode. While it exists, primitive ops on its thread are recorded
// instead of run, so `ToExpr(g * (1 - y * y))` emits three ops. A composite op, or a primitive that
// a tensor's kind overrides, is first expanded, and the builder records the resulting primitives.
// It folds ops on small constants, and reuses an op that it has already emitted. Outside any scope
// there is nowhere to bind a variable, so it folds every constant and leaves other ops as nested
// expressions.
class Builder final : private Mode {
 public:
  enum class ScopeKind {
    kFederated,  // The body of a federated computation.
    kLocal,      // A function that runs at one placement.
    kInline,     // A branch or a loop, which runs at the placement of the enclosing scope.
  };

  // A block being written. It may be entered several times before it is closed.
  class Scope {
   public:
    Scope(Builder& builder, ScopeKind kind);

    // Directs new bindings to this scope until the result is destroyed.
    [[nodiscard]] auto Enter() {
      builder_.Push(*this);
      return absl::Cleanup([this] { builder_.Pop(); });
    }

    // Returns a pattern of new variables that are visible in this scope.
    Expr Declare(const Type& type, const std::string& name = "");

    // Makes the variables of `pattern`, which are new, visible in this scope.
    void Adopt(const Expr& pattern);

    // Returns a lambda whose body is the bindings so far, followed by `result`.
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

  // How many times the code being written will be differentiated. Calls keep their custom
  // derivative rules while this is above zero.
  int derivatives() const { return derivatives_; }
  [[nodiscard]] auto WithDerivatives(int count) {
    return absl::Cleanup(
        [this, outer = std::exchange(derivatives_, count)] { derivatives_ = outer; });
  }

  // Names `leaf`, if it is a variable of this builder's that has no name yet.
  void Suggest(const Expr& leaf, std::string_view name);
  // Like Suggest, for a `leaf` that is the derivative of `variable` and is named after it.
  void SuggestDerivative(const Expr& leaf, const Expr& variable);

  bool in_scope() const { return !open_.empty(); }
  // How many bindings have been emitted. Those of a memoized function count once for each call.
  int64_t emitted() const { return emitted_; }
  // How many of the emitted bindings may print.
  int64_t prints() const { return prints_; }
  // Returns false for a variable whose scope is not currently entered.
  bool IsVisible(const Expr& leaf) const;

  // Returns the op whose result `variable` is, or null if this builder did not emit one for it.
  const OpCall* ProducerOf(const Expr& variable) const;

  // Binds `value` in the current scope, and returns the pattern.
  Expr Emit(const Expr& value, const std::string& name = "");
  // Like Emit, but binds to a pattern of new variables that the caller made.
  void Bind(const Expr& pattern, const Expr& value);
  Expr Call(IntrinsicId id, const Expr& argument, const std::string& name = "");
  // Emits an op without promoting its operands, which must already have the right dtypes.
  Expr Apply(const Op& op, const std::vector<Expr>& operands, const Attributes& attributes);

  using Body = absl::FunctionRef<Expr(const Expr& parameter)>;
  using Thunk = absl::FunctionRef<Expr()>;
  Expr Function(ScopeKind kind, const Type& parameter, Body body);
  Expr Function(ScopeKind kind, Thunk body);
  Expr Branch(const Tensor& condition, Thunk then_body, Thunk else_body);
  // Emits a loop. The type `state` must cover both `initial` and what `body` returns, except that
  // it need not say which parts are secret. If the body makes a part secret, it is traced again.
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
  std::vector<bool> is_open_;  // Indexed by a scope's id.
  ExprMap<size_t> scope_of_;
  absl::flat_hash_map<std::tuple<DType, bool, std::string>, Expr> scalars_;
  Location location_;
  int64_t emitted_ = 0;
  int64_t prints_ = 0;
  int64_t folded_ = 0;
  int derivatives_ = 0;
  ExprMap<Expr> producers_;
  ModeGuard guard_{*this};
};

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_BUILDER_H_
